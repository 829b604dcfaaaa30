#include "folder.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>

#include "harness.h"
#include "plait/io/safetensors.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/recipe/layer_types.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace plait::fuzz {
namespace {

using io::Value;
using Floats = std::numeric_limits<float>;

constexpr std::string_view kSeparator = "\n==== next part ====\n";
constexpr std::array<std::string_view, kParts> kNames = {
    "config.json",    "vocabularies.json", "features.json", "weights.safetensors",   "graph.json",
    "subwords.bin",   "roles.safetensors", "run.json",      "optimizer.safetensors", "best.safetensors",
    io::kManifestName};

constexpr auto kIntegers =
    std::to_array<int64_t>({0, 1, 2, 3, 4, 8, -1, 63, 1000, 65'536, 1'000'000'000, INT32_MAX,
                            int64_t{1} << 32, int64_t{1} << 53, int64_t{1} << 62, INT64_MAX, INT64_MIN});
constexpr auto kNumbers = std::to_array<double>({0, 0.5, 1, -1, 1e-320, 1e-45, 1e19, 3e38, -3e38, 1e308,
                                                 -1e308, Floats::infinity(), Floats::quiet_NaN()});
constexpr auto kTexts =
    std::to_array({"", " ", "O", "B-", "I-x", "S-x", "E-x", "L-x", "U-x", "a#b", "\x1b[2J", "e\u0301",
                   "float64", "gelu", "words", "sequence", "I8", "BOOL"});

void gather(Value& value, std::vector<Value*>& nodes) {
  nodes.push_back(&value);
  if (auto* list = value.as<Value::List>()) {
    for (Value& item : *list) gather(item, nodes);
  } else if (auto* table = value.as<Value::Table>()) {
    for (Value::Member& member : *table) gather(member.value, nodes);
  }
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  void change_part(std::string& bytes, bool holds_tensors) {
    const auto keeping_the_format = [&] {
      if (!holds_tensors) return change_json(bytes);
      below(4) == 0 ? change_header(bytes) : change_tensors(bytes);
    };
    if (below(8) == 0 || !accepts(keeping_the_format)) change_bytes(bytes);
  }

 private:
  template <class Range>
  auto& any_of(Range& items) {
    return *std::next(items.begin(), below(items.size()));
  }

  static void change_bytes(std::string& bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  void change_json(std::string& text) {
    Value document = io::parse_json(text, "");
    std::vector<Value*> nodes;
    gather(document, nodes);
    change_value(*any_of(nodes), Value(*any_of(nodes)));
    text = io::to_json(document);
  }

  // `other` comes from elsewhere in the document.
  void change_value(Value& value, Value other) {
    if (below(6) == 0) {
      value = std::move(other);
    } else if (auto* flag = value.as<bool>()) {
      *flag = !*flag;
    } else if (auto* integer = value.as<int64_t>()) {
      *integer = below(2) == 0 ? any_of(kIntegers) : *integer ^ static_cast<int64_t>(1 + below(3));
    } else if (auto* number = value.as<double>()) {
      *number = any_of(kNumbers);
    } else if (auto* text = value.as<std::string>()) {
      change_text(*text, other);
    } else if (auto* list = value.as<Value::List>(); list != nullptr && !list->empty()) {
      change_items(*list);
    } else if (auto* table = value.as<Value::Table>(); table != nullptr && !table->empty()) {
      below(3) == 0 ? change_text(any_of(*table).key, other) : change_items(*table);
    }
  }

  void change_text(std::string& text, const Value& other) {
    if (below(3) == 0) return change_bytes(text);
    if (const auto* another = other.as<std::string>()) {
      text = *another;
    } else {
      text = below(3) == 0 ? any_of(layer_types()).name : any_of(kTexts);
    }
  }

  // Drops one, repeats one, or swaps two.
  template <class Items>
  void change_items(Items& items) {
    const auto place = std::next(items.begin(), below(items.size()));
    auto& other = any_of(items);
    if (const size_t choice = below(3); choice == 0) {
      items.erase(place);
    } else if (choice == 1) {
      items.insert(place, other);
    } else if (&other != &*place) {
      std::swap(*place, other);
    }
  }

  void change_header(std::string& bytes) {
    uint64_t size = 0;
    if (bytes.size() < sizeof size) return change_bytes(bytes);
    std::memcpy(&size, bytes.data(), sizeof size);
    std::string header = bytes.substr(sizeof size, size);
    change_json(header);
    bytes.replace(sizeof size, size, header);
    size = header.size();
    std::memcpy(bytes.data(), &size, sizeof size);
  }

  void change_tensors(std::string& bytes) {
    NamedTensors tensors = io::parse_safetensors(bytes, "");
    if (tensors.empty()) return change_bytes(bytes);
    Tensor& tensor = any_of(tensors).value;
    if (const size_t choice = below(8); choice == 0) {
      change_items(tensors);
    } else if (choice == 1) {
      tensor = any_of(tensors).value;
    } else if (choice == 2) {
      tensor = zeros(changed(tensor.shape()), tensor.dtype());
    } else if (choice == 3) {
      tensor = ones(tensor.shape(), static_cast<DType>(below(static_cast<size_t>(DType::float64) + 1)));
    } else {
      tensor = is_floating(tensor.dtype()) ? with_some<double>(tensor, any_of(kNumbers))
                                           : with_some<int64_t>(tensor, any_of(kIntegers));
    }
    bytes = io::to_safetensors(tensors);
  }

  // It gains an axis, loses one, or has another extent, but stays small.
  Shape changed(const Shape& shape) {
    constexpr int64_t kMostElements = 1000;
    const auto extent = static_cast<int64_t>(below(6));
    Shape result = shape.inserting(0, extent);
    if (!shape.empty() && below(4) > 0) {
      const auto axis = static_cast<int>(below(shape.size()));
      result = below(4) == 0 ? shape.without(axis) : shape.with(axis, extent);
    }
    return element_count(result) <= kMostElements ? result : Shape();
  }

  // With one element, or all, set to `value`.
  template <class T>
  Tensor with_some(const Tensor& tensor, T value) {
    std::vector<T> values = tensor.to_vector<T>();
    if (values.empty() || below(2) == 0) {
      std::ranges::fill(values, value);
    } else {
      any_of(values) = value;
    }
    return astype(asarray(values, tensor.shape()), tensor.dtype());
  }

  std::mt19937 random_;
};

}  // namespace

std::string pack(const Folder& folder) {
  std::string input;
  for (const std::string& part : folder) input.append(part).append(kSeparator);
  return input;
}

Folder unpack(std::string_view input) {
  Folder folder;
  for (std::string& part : folder) part = take_until(input, kSeparator);
  return folder;
}

Folder read_folder(const std::filesystem::path& path) {
  Folder folder;
  std::ranges::transform(io::load_parts(path, std::span(kNames).first(kManifest), /*required=*/0),
                         folder.begin(), [](const io::ModelPart& part) { return std::string(part.bytes); });
  return folder;
}

void write_folder(const std::filesystem::path& path, const Folder& folder) {
  std::vector<io::ModelPart> parts;
  for (size_t part = 0; part < kManifest; ++part) {
    if (!folder[part].empty()) parts.push_back({std::string(kNames[part]), folder[part]});
  }
  std::filesystem::remove_all(path);
  io::save_parts(path, parts, io::Overwrite::no);
  if (!folder[kManifest].empty()) write_file(path / io::kManifestName, folder[kManifest]);
}

void mutate(Folder& folder, Part first, unsigned seed) {
  std::vector<size_t> present;
  for (size_t part = first; part < kParts; ++part) {
    if (!folder[part].empty()) present.push_back(part);
  }
  if (present.empty()) return;
  Mutator mutator(seed);
  // Beside a manifest, a change to any other part would only spoil its checksum.
  const size_t part = present.back() == kManifest ? present.back() : present[mutator.below(present.size())];
  mutator.change_part(folder[part], kNames[part].ends_with(".safetensors"));
}

}  // namespace plait::fuzz
