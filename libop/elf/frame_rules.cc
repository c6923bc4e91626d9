// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/frame_rules.h"

#include <vector>

namespace op {
namespace {

// DW_CFA_*. The first three hold an operand in their low six bits.
enum Instruction : std::uint8_t {
  kAdvance = 0x40,
  kSave = 0x80,
  kRestore = 0xc0,
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2,
  kAdvance4,
  kSaveExtended,
  kRestoreExtended,
  kUndefine,
  kKeep,
  kMove,
  kRemember,
  kRecall,
  kFrame,
  kFrameRegister,
  kFrameOffset,
  kFrameExpression,
  kSaveByExpression,
  kSaveSigned,
  kFrameSigned,
  kFrameOffsetSigned,
  kValue,
  kValueSigned,
  kValueByExpression,
  kArgumentsSize = 0x2e,
};

class RuleMachine {
 public:
  RuleMachine(const EhFrame::Common& common, std::uint64_t start)
      : common_(common), place_(start) {}

  void Run(Bytes instructions, std::uint64_t address) {
    for (reader_ = ByteReader(instructions); !reader_.rest().empty() && place_ <= address;) {
      Perform(reader_.Read<std::uint8_t>());
    }
    initial_ = rules_;
  }
  const FrameRules& rules() const { return rules_; }

 private:
  using Rule = FrameRules::Rule;
  using Kind = Rule::Kind;
  static constexpr std::size_t kMaxRemembered = 16;

  std::uint64_t Number() { return ReadUleb(reader_); }
  std::uint64_t Scaled() { return Number() * static_cast<std::uint64_t>(common_.data_alignment); }
  std::uint64_t ScaledSigned() {
    return static_cast<std::uint64_t>(ReadSleb(reader_)) *
           static_cast<std::uint64_t>(common_.data_alignment);
  }
  Bytes Expression() { return reader_.Take(Number()); }
  void Advance(std::uint64_t steps) { place_ += steps * common_.code_alignment; }
  // Vector registers have rules too, which lead to no caller.
  Rule& RuleOf(std::uint64_t number) {
    return number < kRegisterCount ? rules_.registers[number] : ignored_;
  }
  void Restore(std::uint64_t number) {
    if (number < kRegisterCount) rules_.registers[number] = initial_.registers[number];
  }

  void Perform(std::uint8_t code) {
    const std::uint8_t operand = code & 0x3f;
    switch (code == operand ? code : code - operand) {
      case kNop:
        return;
      case kAdvance:
        return Advance(operand);
      case kAdvance1:
        return Advance(reader_.Read<std::uint8_t>());
      case kAdvance2:
        return Advance(reader_.Read<std::uint16_t>());
      case kAdvance4:
        return Advance(reader_.Read<std::uint32_t>());
      case kSave:
        RuleOf(operand) = {Kind::kSavedAtOffset, 0, Scaled()};
        return;
      case kRestore:
        return Restore(operand);
      case kRestoreExtended:
        return Restore(Number());
      case kRemember:
        if (remembered_.size() == kMaxRemembered) throw Error("too many states are remembered");
        return remembered_.push_back(rules_);
      case kRecall:
        if (remembered_.empty()) throw Error("no state is remembered");
        rules_ = remembered_.back();
        return remembered_.pop_back();
      case kFrame:
        rules_.frame = {Kind::kRegister, Number(), Number()};
        return;
      case kFrameSigned:
        rules_.frame = {Kind::kRegister, Number(), ScaledSigned()};
        return;
      case kFrameRegister:
        rules_.frame = {Kind::kRegister, Number(), rules_.frame.offset};
        return;
      case kFrameOffset:
        rules_.frame.offset = Number();
        return;
      case kFrameOffsetSigned:
        rules_.frame.offset = ScaledSigned();
        return;
      case kFrameExpression:
        rules_.frame = {Kind::kExpression, 0, 0, Expression()};
        return;
      case kArgumentsSize:
        Number();
        return;
      default:
        Rule& rule = RuleOf(Number());
        rule = ReadRule(code);
    }
  }

  Rule ReadRule(std::uint8_t code) {
    switch (code) {
      case kUndefine:
        return {Kind::kUndefined};
      case kKeep:
        return {Kind::kSame};
      case kMove:
        return {Kind::kRegister, Number()};
      case kSaveExtended:
        return {Kind::kSavedAtOffset, 0, Scaled()};
      case kSaveSigned:
        return {Kind::kSavedAtOffset, 0, ScaledSigned()};
      case kValue:
        return {Kind::kOffset, 0, Scaled()};
      case kValueSigned:
        return {Kind::kOffset, 0, ScaledSigned()};
      case kSaveByExpression:
        return {Kind::kSavedAtExpression, 0, 0, Expression()};
      case kValueByExpression:
        return {Kind::kExpression, 0, 0, Expression()};
      default:
        throw Error("a call frame instruction is unknown");
    }
  }

  const EhFrame::Common& common_;
  std::uint64_t place_;
  ByteReader reader_{{}};
  FrameRules rules_;
  FrameRules initial_;
  Rule ignored_;
  std::vector<FrameRules> remembered_;
};

}  // namespace

FrameRules RulesAt(const EhFrame::Common& common, const EhFrame::Function& function,
                   std::uint64_t address) {
  RuleMachine machine(common, function.code.start);
  machine.Run(common.instructions, address);
  machine.Run(function.instructions, address);
  return machine.rules();
}

}  // namespace op
