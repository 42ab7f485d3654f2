if(LOADSTONE_SANITIZE)
  loadstone_test(sanitizers DEPS loadstone_base)
endif()
