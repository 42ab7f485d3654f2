add_subdirectory(burn)
