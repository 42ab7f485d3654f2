#ifndef LOADSTONE_CORE_FORMATS_PICKLE_OPCODES_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_OPCODES_H_

#include <cstdint>

namespace loadstone::pickle {

// Named as in Python's pickletools, which documents them.
enum class Opcode : uint8_t {
  // Protocols 0 and 1.
  kMark = '(',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kFloat = 'F',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kLong = 'L',
  kNone = 'N',
  kPersId = 'P',
  kBinPersId = 'Q',
  kReduce = 'R',
  kString = 'S',
  kBinString = 'T',
  kShortBinString = 'U',
  kUnicode = 'V',
  kBinUnicode = 'X',
  kAppend = 'a',
  kAppends = 'e',
  kBuild = 'b',
  kGlobal = 'c',
  kDict = 'd',
  kEmptyDict = '}',
  kGet = 'g',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kInst = 'i',
  kObj = 'o',
  kList = 'l',
  kEmptyList = ']',
  kPut = 'p',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kSetItems = 'u',
  kTuple = 't',
  kEmptyTuple = ')',
  // Protocol 2.
  kProto = 0x80,
  kNewObj,
  kExt1,
  kExt2,
  kExt4,
  kTuple1,
  kTuple2,
  kTuple3,
  kNewTrue,
  kNewFalse,
  kLong1,
  kLong4,
  // Protocol 3.
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  // Protocol 4.
  kShortBinUnicode = 0x8C,
  kBinUnicode8,
  kBinBytes8,
  kEmptySet,
  kAddItems,
  kFrozenSet,
  kNewObjEx,
  kStackGlobal,
  kMemoize,
  kFrame,
  // Protocol 5.
  kByteArray8,
  kNextBuffer,
  kReadonlyBuffer,
};

// How many bytes the unsigned little-endian number after an opcode has: a
// value, an index or a length. Zero if there is none.
constexpr int OperandBytes(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case kProto:
    case kBinInt1:
    case kBinGet:
    case kBinPut:
    case kExt1:
    case kLong1:
    case kShortBinString:
    case kShortBinBytes:
    case kShortBinUnicode:
      return 1;
    case kBinInt2:
    case kExt2:
      return 2;
    case kBinInt:
    case kLongBinGet:
    case kLongBinPut:
    case kExt4:
    case kLong4:
    case kBinString:
    case kBinBytes:
    case kBinUnicode:
      return 4;
    case kBinFloat:
    case kFrame:
    case kBinBytes8:
    case kBinUnicode8:
    case kByteArray8:
      return 8;
    default:
      return 0;
  }
}

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_OPCODES_H_
