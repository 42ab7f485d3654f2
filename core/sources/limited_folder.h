#ifndef LOADSTONE_CORE_SOURCES_LIMITED_FOLDER_H_
#define LOADSTONE_CORE_SOURCES_LIMITED_FOLDER_H_

#include <string>

#include "core/base/caller.h"
#include "core/store/model_names.h"

namespace loadstone {

// Makes the folder of `model` refuse and hide what `prefixes` do not cover.
// `top` is the name that prefixes know the folder by, and is empty for a root.
//
// The folder also gets an id of its own, so callers with other prefixes share
// no open file, cached result or running work (and thus no error) with it.
ResolvedModel LimitTo(const Prefixes& prefixes, std::string top,
                      ResolvedModel model);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_LIMITED_FOLDER_H_
