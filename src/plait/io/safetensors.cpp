#include "plait/io/safetensors.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/huge_pages.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/partial_file.h"
#include "plait/io/settings.h"
#include "plait/io/stored_tensors.h"
#include "plait/io/text.h"
#include "plait/kernels/narrow.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

using kernels::Narrow;

constexpr std::string_view kMetadata = "__metadata__";
constexpr int64_t kLengthBytes = sizeof(uint64_t);
// Reading a smaller tensor in place would bring in mostly its neighbours.
constexpr int64_t kLeastBytesInPlace = 32 << 10;
constexpr int64_t kValuesPerPiece = 1 << 18;

struct StoredType {
  std::string_view name;
  DType dtype;
  NumberFormat format = NumberFormat::float32;

  bool is_narrow() const { return format != NumberFormat::float32; }
  int64_t size() const { return is_narrow() ? size_of(format) : size_of(dtype); }
};

constexpr std::array kStoredTypes = {StoredType{"BOOL", DType::boolean},
                                     StoredType{"I32", DType::int32},
                                     StoredType{"I64", DType::int64},
                                     StoredType{"F32", DType::float32},
                                     StoredType{"F64", DType::float64},
                                     StoredType{"I8", DType::float32, NumberFormat::int8},
                                     StoredType{"F16", DType::float32, NumberFormat::float16},
                                     StoredType{"BF16", DType::float32, NumberFormat::bfloat16}};

struct Entry {
  std::string name;
  StoredType type;
  Shape shape;
  int64_t offset, bytes;
};

Entry parse_entry(std::string name, Settings& settings, int64_t data_bytes) {
  Names names;
  for (const StoredType& type : kStoredTypes) names.emplace_back(type.name);
  const StoredType type = kStoredTypes[settings.choice("dtype", names)];
  const std::vector<int64_t> shape = settings.integers("shape", {});
  const std::vector<int64_t> range = settings.integers("data_offsets", {});
  int64_t bytes = type.size();
  bool fits = shape.size() <= kMaxRank && range.size() == 2;
  for (const int64_t extent : shape) fits = fits && !__builtin_mul_overflow(bytes, extent, &bytes);
  if (!fits || range[1] - range[0] != bytes) {
    settings.reject({}, formatted("the shape of {} does not fit its data offsets", in_quotes(name)));
  }
  if (range[1] > data_bytes) {
    settings.reject({},
                    formatted("the file is cut short: the data offsets of {} end at {}, and the data at {}",
                              in_quotes(name), range[1], data_bytes));
  }
  return {std::move(name), type, Shape(shape), range[0], bytes};
}

// No overlap means that the tensors take memory in proportion to the file.
void require_exact_cover(const std::vector<Entry>& entries, int64_t data_bytes, std::string_view file) {
  std::vector<std::pair<int64_t, int64_t>> ranges = {{data_bytes, data_bytes}};
  for (const Entry& entry : entries) ranges.emplace_back(entry.offset, entry.offset + entry.bytes);
  std::ranges::sort(ranges);
  int64_t covered = 0;
  for (const auto& [first, last] : ranges) {
    if (first != covered) fail<FileError>("{}: the tensors overlap or leave a gap at byte {}", file, covered);
    covered = last;
  }
}

// Fills a buffer from an offset in the file.
using ReadAt = FunctionRef<void(int64_t, std::span<char>)>;

// The offsets count from the start of the file.
std::vector<Entry> read_header(int64_t size, ReadAt read, std::string_view file) {
  if (size < kLengthBytes) fail<FileError>("{}: too short for a safetensors file", file);
  uint64_t length = 0;
  read(0, std::span(reinterpret_cast<char*>(&length), kLengthBytes));
  if (const uint64_t most = std::min(size - kLengthBytes, kMaxHeaderBytes); length > most)
    fail<FileError>("{}: expected a safetensors header of at most {} bytes, got {}", file, most, length);
  std::string text(length, ' ');
  read(kLengthBytes, text);
  Value header = parse_json(text, file);

  const int64_t start = kLengthBytes + std::ssize(text);
  std::vector<Entry> entries;
  for (auto& [name, settings] : Settings(header, std::string(file), "the header").members()) {
    if (name != kMetadata) entries.push_back(parse_entry(name, settings, size - start));
  }
  require_exact_cover(entries, size - start, file);
  for (Entry& entry : entries) entry.offset += start;
  return entries;
}

Tensor read_tensor(const Entry& entry, ReadAt read) {
  const auto fill = [&](void* memory) {
    prefer_huge_pages(memory, entry.bytes);
    read(entry.offset, std::span(static_cast<char*>(memory), entry.bytes));
  };
  if (entry.type.is_narrow()) {
    Block block = allocate(entry.bytes);
    fill(block.get());
    return kernels::narrow_tensor(entry.shape, entry.type.format, {std::move(block), entry.bytes});
  }
  Tensor tensor = Tensor::empty({entry.shape, entry.type.dtype});
  fill(tensor.mutable_bytes());
  return tensor;
}

void require_sound_bools(const Entry& entry, const Tensor& tensor, std::string_view file) {
  if (entry.type.dtype != DType::boolean) return;
  if (std::ranges::any_of(std::span(tensor.bytes(), entry.bytes),
                          [](std::byte b) { return b > std::byte{1}; }))
    fail<FileError>("{}: {} holds a bool that is neither 0 nor 1", file, in_quotes(entry.name));
}

// `shared`, if it is not empty, holds the file.
NamedTensors read_tensors(int64_t size, ReadAt read, std::string_view file, const SharedBytes& shared = {}) {
  NamedTensors tensors;
  for (const Entry& entry : read_header(size, read, file)) {
    const auto& [name, type, shape, offset, bytes] = entry;
    const bool stays = shared.size() > 0 && bytes >= kLeastBytesInPlace &&
                       std::bit_cast<uintptr_t>(shared.data() + offset) % type.size() == 0;
    const Tensor tensor = !stays ? read_tensor(entry, read)
                          : type.is_narrow()
                              ? kernels::narrow_tensor(shape, type.format, shared.part(offset, bytes))
                              : in_place({shape, type.dtype}, shared.part(offset, bytes));
    require_sound_bools(entry, tensor, file);
    tensors.push_back({name, tensor});
  }
  return tensors;
}

StoredType type_to_store(const Tensor& x, std::optional<NumberFormat> float32_as) {
  const Narrow* narrow = Narrow::of(x);
  NumberFormat format = narrow != nullptr && !narrow->scales() ? narrow->format() : NumberFormat::float32;
  if (float32_as && x.dtype() == DType::float32) format = *float32_as;
  return *std::ranges::find_if(
      kStoredTypes, [&](const StoredType& type) { return type.dtype == x.dtype() && type.format == format; });
}

void stream_piece(const Tensor& x, const StoredType& type, ByteSink sink) {
  if (type.is_narrow()) {
    const Tensor narrow = type.format == NumberFormat::int8 ? x : kernels::narrowed(x, type.format);
    sink(Narrow::of(narrow)->values());
  } else {
    const Tensor dense = kernels::widened(x).compact_on(Device::cpu);
    sink({reinterpret_cast<const char*>(dense.bytes()), static_cast<size_t>(dense.size() * type.size())});
  }
  kernels::evict(x);
}

void stream_values(const Tensor& x, const StoredType& type, ByteSink sink) {
  if (x.size() <= kValuesPerPiece) return stream_piece(x, type, sink);
  const int64_t rows = x.shape(0);
  const int64_t step = divide_up(kValuesPerPiece, x.size() / rows);
  for (int64_t row = 0; row < rows; row += step)
    stream_piece(kernels::rows_between(x, row, std::min(row + step, rows)), type, sink);
}

}  // namespace

void stream_safetensors(const NamedTensors& tensors, ByteSink sink, std::optional<NumberFormat> float32_as) {
  if (float32_as == NumberFormat::int8)
    fail("write_safetensors: expected float32, float16 or bfloat16, got int8, which would need scales");
  if (find(tensors, kMetadata) != nullptr)
    fail("write_safetensors: the format keeps the name {} for itself", in_quotes(kMetadata));
  std::vector<std::pair<const NamedTensor*, StoredType>> ordered;
  for (const NamedTensor& leaf : tensors) ordered.emplace_back(&leaf, type_to_store(leaf.value, float32_as));
  // The widest elements go first, which aligns every tensor for readers that map the file.
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& each) { return each.second.size(); });

  Value::Table entries;
  int64_t data_bytes = 0;
  for (const auto& [leaf, type] : ordered) {
    const int64_t first = std::exchange(data_bytes, data_bytes + leaf->value.size() * type.size());
    entries.push_back({leaf->name, Value::Table{{"dtype", type.name},
                                                {"shape", Value::list_of(leaf->value.shape())},
                                                {"data_offsets", Value::List{first, data_bytes}}}});
  }
  std::string header = to_json(std::move(entries));
  header.resize(round_up(std::ssize(header), kLengthBytes), ' ');
  const uint64_t length = header.size();
  sink(header.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes));
  for (const auto& [leaf, type] : ordered) {
    try {
      stream_values(leaf->value, type, sink);
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      fail("write_safetensors: {}: {}", in_quotes(leaf->name), error.what());
    }
  }
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       std::optional<NumberFormat> float32_as) {
  replace_file(path, [&](File& file) {
    stream_safetensors(tensors, [&](std::string_view piece) { file.write(piece); }, float32_as);
  });
}

std::string to_safetensors(const NamedTensors& tensors, std::optional<NumberFormat> float32_as) {
  std::string bytes;
  stream_safetensors(tensors, [&](std::string_view piece) { bytes += piece; }, float32_as);
  return bytes;
}

ModelPart safetensors_part(std::string name, NamedTensors tensors, std::optional<NumberFormat> float32_as) {
  return {.name = std::move(name), .stream = [held = std::move(tensors), float32_as](ByteSink sink) {
            stream_safetensors(held, sink, float32_as);
          }};
}

NamedTensors read_safetensors(const std::filesystem::path& path) {
  const File file = File::open(path);
  return read_tensors(
      file.size(), [&](int64_t offset, std::span<char> buffer) { file.read_at(offset, buffer); },
      file.name());
}

std::vector<StoredTensor> list_safetensors(const std::filesystem::path& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  const auto read_at = [file](int64_t offset, std::span<char> buffer) { file->read_at(offset, buffer); };
  std::vector<StoredTensor> stored;
  for (const Entry& entry : read_header(file->size(), read_at, file->name())) {
    const auto read = [file, read_at, entry] {
      Tensor tensor = read_tensor(entry, read_at);
      require_sound_bools(entry, tensor, file->name());
      return tensor;
    };
    stored.push_back({entry.name, {entry.shape, entry.type.dtype}, entry.type.format, read});
  }
  return stored;
}

NamedTensors parse_safetensors(std::string_view bytes, std::string_view file) {
  const auto read = [&](int64_t offset, std::span<char> buffer) {
    bytes.copy(buffer.data(), buffer.size(), offset);
  };
  return read_tensors(std::ssize(bytes), read, file);
}

NamedTensors parse_safetensors_in_place(const SharedBytes& bytes, std::string_view file) {
  const auto read = [&](int64_t offset, std::span<char> buffer) {
    std::string_view(bytes).copy(buffer.data(), buffer.size(), offset);
    bytes.part(offset, std::ssize(buffer)).evict();
  };
  return read_tensors(bytes.size(), read, file, bytes);
}

}  // namespace plait::io
