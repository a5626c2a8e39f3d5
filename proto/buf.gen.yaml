version: v2
plugins:
  - local: ../bin/tools/protoc-gen-go
    out: .
    opt: paths=source_relative
