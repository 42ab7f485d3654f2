loadstone_library(archive DEPS loadstone_formats_common LibArchive::LibArchive ZLIB::ZLIB)
