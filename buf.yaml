version: v2
modules:
  - path: proto
  # Only so that reflection can describe the health service too.
  - path: node_modules/grpc-health-check/proto
    lint:
      ignore: [node_modules/grpc-health-check/proto]
lint:
  use: [STANDARD]
  # Queues and state both have a Get, so their messages carry a longer name than the call's.
  except: [RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME, RPC_REQUEST_RESPONSE_UNIQUE]
