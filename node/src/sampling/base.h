/* The parts of base/ that the add-on uses, with C linkage. */
#pragma once

#include <cstdint>
#include <ctime>

extern "C" {
#include "base/limits.h"
#include "base/util.h"
#include "base/values.h"
#include "shm/map_archive.h"
}
