apiVersion: v2
name: deadheat
description: Exactly-once stream processing for TypeScript that never pauses to fail over
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [streaming, exactly-once, queue, typescript]
