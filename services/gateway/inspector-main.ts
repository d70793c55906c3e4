// The thread in which the gateway loads a module to learn what it exports.
import { type Manifest, manifestOf } from '../../packages/grid/manifest.js';
import { loadModule } from '../shared/load-module.js';
import { answerCalls } from '../shared/thread.js';

const methods = {
  inspect: async (bundle: Uint8Array): Promise<Manifest> => manifestOf(await loadModule(bundle)),
};

export type InspectorMethods = typeof methods;
answerCalls(methods);
