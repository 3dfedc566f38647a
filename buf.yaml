version: v2
modules:
  - path: protos
    lint:
      use: [STANDARD, COMMENTS]
      # Google's AIPs have methods return resources, operations and Empty.
      except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
  # Copied by the Makefile from googleapis-common-protos, so that buf needs no network.
  - path: build/googleapis
