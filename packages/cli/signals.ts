/** Aborts on the first SIGINT or SIGTERM, so that a command can end in good order. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  // The listeners stay, since a terminal and a parent process may each pass the same Ctrl-C on.
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => controller.abort());
  return controller.signal;
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())));
}
