# Another project's use of the installed client library.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)
find_package(loadstone 0.1 REQUIRED)
add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE loadstone::client)
