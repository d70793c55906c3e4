version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: packages/protocol/generated
    strategy: all
    opt:
      - outputServices=grpc-js
      - esModuleInterop=true
      - importSuffix=.js
      - env=node
      - oneof=unions-value
      - removeEnumPrefix=true
      - unrecognizedEnum=false
      - outputJsonMethods=false
      - useExactTypes=false
      - exportCommonSymbols=false
      - annotateFilesWithVersion=false
