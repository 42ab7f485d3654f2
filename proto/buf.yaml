version: v2
lint:
  use: [STANDARD]
  ignore: [google, grpc]
breaking:
  use: [FILE]
  # The release had none of these options. They name generated code, and change nothing on the wire.
  except:
    - FILE_SAME_GO_PACKAGE
    - FILE_SAME_JAVA_MULTIPLE_FILES
    - FILE_SAME_JAVA_OUTER_CLASSNAME
    - FILE_SAME_JAVA_PACKAGE
