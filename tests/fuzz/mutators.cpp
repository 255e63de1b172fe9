#include "tests/fuzz/mutators.hpp"

#include <google/protobuf/message.h>
#include <google/protobuf/reflection.h>

#include <array>
#include <cctype>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "base/error.hpp"

namespace tilesim::testing {
namespace {

namespace pb = google::protobuf;

constexpr std::array<std::int64_t, 20> kExtremes{
    0,  0,  1,      2,         3,         4,         7,         9,         -1,        -1,
    -2, -9, 65'536, INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 44, 1LL << 62, INT64_MAX, INT64_MIN};
constexpr std::array kExtremeFloats{0.0F, -1.0F, 0.5F, 1e-30F, 1e30F, INFINITY, NAN};

template <typename Range>
auto any_of(const Range& range, std::mt19937& random) {
  return range[random() % range.size()];
}

/// One value within a message. `index` counts only in a repeated field.
struct Slot {
  pb::Message* message;
  const pb::FieldDescriptor* field;
  int index;

  const pb::Reflection& access() const { return *message->GetReflection(); }

  std::string text() const {
    return field->is_repeated() ? access().GetRepeatedString(*message, field, index)
                                : access().GetString(*message, field);
  }

  pb::Message* child() const {
    return field->is_repeated() ? access().MutableRepeatedMessage(message, field, index)
                                : access().MutableMessage(message, field);
  }

  template <typename Value, typename Setter>
  void set(Setter set_single, const Value& value, bool append) const {
    if (!field->is_repeated()) return (access().*set_single)(message, field, value);
    const auto values = access().GetMutableRepeatedFieldRef<Value>(message, field);
    append ? values.Add(value) : values.Set(index, value);
  }

  void drop() const {
    field->is_repeated() ? access().RemoveLast(message, field) : access().ClearField(message, field);
  }
};

void collect_slots(pb::Message& message, std::vector<Slot>& slots) {
  constexpr int kMostNumbers = 8;
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool nests = field->cpp_type() == pb::FieldDescriptor::CPPTYPE_MESSAGE;
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    for (int index = 0; index < (nests ? count : std::min(count, kMostNumbers)); ++index) {
      slots.push_back({&message, field, index});
      if (nests) collect_slots(*slots.back().child(), slots);
    }
  }
}

/// A name becomes another of the same field, which rewires the graph. Raw data gets an extreme element.
std::string other_text(const Slot& slot, const std::vector<Slot>& slots, std::mt19937& random) {
  std::string text = slot.text();
  const std::size_t width = random() % 2 == 0 ? 4 : 8;
  if (slot.field->type() == pb::FieldDescriptor::TYPE_BYTES && text.size() >= width && random() % 4 != 0) {
    const std::int64_t element = any_of(kExtremes, random);
    std::memcpy(&text[random() % (text.size() / width) * width], &element, width);
    return text;
  }
  std::vector<std::string> others{""};
  for (const Slot& other : slots) {
    if (other.field == slot.field) others.push_back(other.text());
  }
  return any_of(others, random);
}

void change_slot(const Slot& slot, const std::vector<Slot>& slots, std::mt19937& random) {
  const bool append = random() % 4 == 0;
  const std::int64_t extreme = any_of(kExtremes, random);
  switch (slot.field->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT64: return slot.set(&pb::Reflection::SetInt64, extreme, append);
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return slot.set(&pb::Reflection::SetInt32, static_cast<std::int32_t>(extreme), append);
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return slot.set(&pb::Reflection::SetEnumValue, static_cast<std::int32_t>(random() % 11), append);
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return slot.set(&pb::Reflection::SetFloat, any_of(kExtremeFloats, random), append);
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return slot.set(&pb::Reflection::SetString, other_text(slot, slots, random), append);
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      if (slot.field->is_repeated())
        slot.access().AddMessage(slot.message, slot.field)->CopyFrom(*slot.child());
      return;
    default: return slot.drop();
  }
}

}  // namespace

std::string mutate_text(std::string text, std::mt19937& random) {
  const auto in_word = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
  };
  const bool of_numbers = random() % 2 == 0;
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto begin = std::find_if(end, text.end(), in_word);
    end = std::find_if_not(begin, text.end(), in_word);
    if (begin != end && (std::isdigit(static_cast<unsigned char>(end[-1])) != 0) == of_numbers)
      words.emplace_back(begin, end);
  }
  if (words.empty()) return text;
  const std::string_view word = any_of(words, random);
  const std::string other =
      of_numbers ? std::to_string(any_of(kExtremes, random)) : std::string(any_of(words, random));
  return text.replace(word.data() - text.data(), word.size(), other);
}

std::optional<std::string> mutate_message(const std::string& type, const std::string& bytes,
                                          std::mt19937& random) {
  const pb::LogSilencer quiet;
  const pb::Descriptor* descriptor = pb::DescriptorPool::generated_pool()->FindMessageTypeByName(type);
  ensure(descriptor != nullptr, "the library defines the message type");
  const std::unique_ptr<pb::Message> message(
      pb::MessageFactory::generated_factory()->GetPrototype(descriptor)->New());
  std::vector<Slot> slots;
  if (message->ParseFromString(bytes)) collect_slots(*message, slots);
  if (slots.empty()) return std::nullopt;
  const Slot slot = any_of(slots, random);
  random() % 6 == 0 ? slot.drop() : change_slot(slot, slots, random);
  return message->SerializeAsString();
}

}  // namespace tilesim::testing
