#include "plait/io/ctf.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <utility>

#include "plait/core/format.h"
#include "plait/data/vocabulary.h"
#include "plait/io/limits.h"
#include "plait/io/line_reader.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

std::optional<uint64_t> parse_count(std::string_view text) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return count;
}

// Nearly every value of a sparse stream is 1.
std::optional<float> parse_number(std::string_view text) { return text == "1" ? 1.0F : parse_float(text); }

// The id of a sample as nearly all files write it, as in "178:1".
std::optional<int32_t> plain_id(std::string_view text) {
  constexpr size_t kSafeDigits = 9;
  if (text.size() < 3 || text.size() > kSafeDigits + 2 || !text.ends_with(":1")) return std::nullopt;
  int32_t id = 0;
  for (const char digit : text.substr(0, text.size() - 2)) {
    if (digit < '0' || digit > '9') return std::nullopt;
    id = 10 * id + (digit - '0');
  }
  return id;
}

class Parser {
 public:
  Parser(const std::filesystem::path& path, std::span<const StreamSpec> declared, bool infers,
         Bookmark& bookmark, SequenceIds& seen)
      : reader_(path, bookmark.place),
        infers_(infers),
        bookmark_(bookmark),
        is_first_chunk_(bookmark.place.lines == 0),
        ids_seen_(seen) {
    for (const StreamSpec& spec : declared) {
      if (!infers && (spec.width < 1 || spec.width > kMaxStreamWidth)) {
        fail("stream {}: expected a width from 1 to {}, got {}", in_quotes(spec.name), kMaxStreamWidth,
             spec.width);
      }
      if (names_.add(spec.name) != std::ssize(file_.streams)) {
        fail("stream {} is declared twice", in_quotes(spec.name));
      }
      file_.streams.push_back({.spec = spec});
    }
    last_lines_.resize(declared.size());
    usual_next_.resize(std::max<size_t>(declared.size(), kMaxStreams));
  }

  CtfFile parse(int64_t tokens) && {
    most_tokens_ = tokens;
    bool full = false;
    for (std::string_view line; !full && (line_start_ = reader_.place(), reader_.next(line));)
      full = !parse_line(line);
    // The id of the next sequence may stand on a line of comments before its data.
    bookmark_.place = !full ? reader_.place() : bookmark_.has_ids ? id_start_ : line_start_;
    bookmark_.at_end = !full;
    close_sequence();
    if (is_first_chunk_) require_declared_streams();
    return std::move(file_);
  }

 private:
  // False if the line starts a sequence of the next chunk.
  bool parse_line(std::string_view line) {
    size_t bar = line.find('|');
    if (const std::string_view head = trimmed(line.substr(0, bar)); !head.empty()) {
      if (head != line_id_text_) line_id_ = parse_count(line_id_text_ = head);
      id_start_ = line_start_;
      if (!line_id_ || bar == kNotFound) {
        reader_.reject(
            formatted("expected a sequence id and samples, as in '7 |name 3:1', got {}", in_quotes(line)));
      }
    }
    bool placed = false;
    while (bar != kNotFound) {
      line.remove_prefix(bar + 1);
      bar = line.find('|');
      if (line.starts_with('#')) continue;
      if (!std::exchange(placed, true) && !place_line()) return false;
      parse_sample(line.substr(0, bar));
    }
    return true;
  }

  // Continues the current sequence, or starts another if there is room for it.
  bool place_line() {
    const bool first = file_.lines.empty();
    if (first && is_first_chunk_) bookmark_.has_ids = line_id_.has_value();
    if (first || !bookmark_.has_ids || line_id_ != sequence_id_) {
      if (!first && is_full()) return false;
      if (bookmark_.has_ids && !ids_seen_.add(line_id_.value_or(0))) {
        reader_.reject(formatted("sequence {} comes back after another; its lines must stand together",
                                 line_id_.value_or(0)));
      }
      close_sequence();
      file_.lines.push_back(reader_.line_number());
      sequence_id_ = line_id_;
      sequence_length_ = 0;
    }
    if (++sequence_length_ > kMaxSequenceLength) {
      reader_.reject(
          formatted("the sequence is longer than the limit of {}", counted(kMaxSequenceLength, "line")));
    }
    ++data_lines_;
    return true;
  }

  bool is_full() const {
    int64_t values = 0;
    for (const CtfStream& stream : file_.streams) values += std::ssize(stream.values);
    return data_lines_ + values / kValuesPerToken >= most_tokens_;
  }

  void close_sequence() {
    if (file_.lines.empty()) return;
    for (CtfStream& stream : file_.streams) stream.sequence_offsets.push_back(stream.samples());
  }

  void parse_sample(std::string_view text) {
    if (text.empty() || is_blank(text.front())) reader_.reject("expected a stream's name right after '|'");
    const std::string_view name = take_word(text);
    const int32_t index = stream_named(name);
    if (std::exchange(last_lines_[index], reader_.line_number()) == reader_.line_number()) {
      reader_.reject(formatted("stream {} stands twice on the line", in_quotes(name)));
    }
    if (index >= std::ssize(file_.streams)) return;

    CtfStream& stream = file_.streams[index];
    if (stream.spec.width == 0 && text.find(':') != kNotFound) stream.spec.kind = StreamKind::sparse;
    if (stream.spec.kind == StreamKind::one_hot) return parse_id(text, stream);
    if (stream.spec.kind == StreamKind::dense) {
      parse_dense(text, stream);
    } else {
      parse_sparse(text, stream);
    }
    stream.sample_offsets.push_back(std::ssize(stream.values));
  }

  // Lines name their streams in much the same order, and trying the usual next one saves a hash.
  int32_t stream_named(std::string_view name) {
    int32_t index = usual_next_[last_stream_];
    if (index >= names_.size() || !std::ranges::equal(names_[index], name, std::equal_to())) {
      index = names_.add(name);
      if (index == std::ssize(last_lines_)) add_stream(name);
      usual_next_[last_stream_] = index;
    }
    return last_stream_ = index;
  }

  void add_stream(std::string_view name) {
    if (names_.size() > kMaxStreams)
      reader_.reject(formatted("more streams than the limit of {}", kMaxStreams));
    last_lines_.push_back(0);
    if (!infers_) return;
    file_.streams.push_back(
        {.spec = {.name = std::string(name)}, .sequence_offsets = std::vector<int64_t>(file_.lines.size())});
  }

  void parse_dense(std::string_view text, CtfStream& stream) const {
    int64_t count = 0;
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
      const std::optional<float> value = parse_number(word);
      if (!value) reject(stream, formatted("expected a finite number, got {}", in_quotes(word)));
      if (++count > stream.spec.width) {
        if (!infers_) reject(stream, formatted("expected at most {}", counted(stream.spec.width, "value")));
        stream.spec.width = count;
      }
      stream.values.push_back(*value);
    }
  }

  void parse_sparse(std::string_view text, CtfStream& stream) const {
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
      stream.values.push_back(parse_entry(word, stream));
    }
  }

  void parse_id(std::string_view text, CtfStream& stream) const {
    if (const std::optional<int32_t> id = plain_id(trimmed(text)); id && *id < stream.spec.width)
      return stream.indices.push_back(*id);
    std::string_view rest = text;
    const std::string_view word = take_word(rest);
    if (word.empty() || parse_entry(word, stream) != 1 || !take_word(rest).empty()) {
      reject(stream, formatted("expected one id, as in '3:1', got {}", in_quotes(trimmed(text))));
    }
  }

  // Keeps the index of "index:value", and returns the value.
  float parse_entry(std::string_view word, CtfStream& stream) const {
    const size_t colon = word.find(':');
    const std::optional<uint64_t> index = parse_count(word.substr(0, colon));
    const std::optional<float> value =
        colon == kNotFound ? std::nullopt : parse_number(word.substr(colon + 1));
    if (!index || !value) reject(stream, formatted("expected 'index:value', got {}", in_quotes(word)));
    const int64_t limit = infers_ ? kMaxStreamWidth : stream.spec.width;
    if (std::cmp_greater_equal(*index, limit)) {
      reject(stream, formatted("index {} is out of range; expected 0 to {}", *index, limit - 1));
    }
    stream.spec.width = std::max(stream.spec.width, static_cast<int64_t>(*index) + 1);
    stream.indices.push_back(static_cast<int32_t>(*index));
    return *value;
  }

  void require_declared_streams() const {
    if (file_.lines.empty()) return;
    std::vector<std::string> present;
    for (int32_t index = 0; index < names_.size(); ++index) {
      if (last_lines_[index] > 0) present.push_back(names_[index]);
    }
    for (const CtfStream& stream : file_.streams) {
      if (stream.samples() > 0) continue;
      fail<FileError>("{}: there is no stream {}; the file has {}", reader_.name(),
                      in_quotes(stream.spec.name), listed(present));
    }
  }

  [[noreturn]] void reject(const CtfStream& stream, std::string_view problem) const {
    reader_.reject(formatted("stream {}: {}", in_quotes(stream.spec.name), problem));
  }

  LineReader reader_;
  bool infers_;
  Bookmark& bookmark_;
  bool is_first_chunk_;
  SequenceIds& ids_seen_;
  int64_t most_tokens_ = 0;
  int64_t data_lines_ = 0;
  Place line_start_, id_start_;
  CtfFile file_;
  data::Vocabulary names_;           // the streams that are read, then those passed over
  std::vector<int64_t> last_lines_;  // where each of them last stood
  std::vector<int32_t> usual_next_;  // after each of them
  int32_t last_stream_ = 0;
  std::optional<uint64_t> line_id_;  // the last one given
  std::string line_id_text_;
  std::optional<uint64_t> sequence_id_;
  int64_t sequence_length_ = 0;
};

CtfFile read_whole(const std::filesystem::path& path, std::span<const StreamSpec> declared, bool infers) {
  Bookmark start;
  SequenceIds seen;
  return Parser(path, declared, infers, start, seen).parse(kAllTokens);
}

}  // namespace

bool SequenceIds::add(uint64_t id) {
  uint64_t& bits = bits_[id / 64];
  const uint64_t before = std::exchange(bits, bits | uint64_t{1} << (id % 64));
  return bits != before;
}

std::vector<float> CtfStream::expand(int64_t sample) const {
  if (sample < 0 || sample >= samples()) {
    fail<IndexError>("stream {} has no sample {}", in_quotes(spec.name), sample);
  }
  std::vector<float> row(spec.width);
  if (spec.kind == StreamKind::one_hot) {
    row[indices[sample]] = 1;
    return row;
  }
  const int64_t first = sample_offsets[sample];
  for (int64_t entry = first; entry < sample_offsets[sample + 1]; ++entry) {
    row[spec.kind == StreamKind::dense ? entry - first : indices[entry]] += values[entry];
  }
  return row;
}

data::Stream as_stream(CtfStream stream) {
  return {stream.spec.width,
          stream.spec.kind == StreamKind::dense,
          std::move(stream.sequence_offsets),
          std::move(stream.sample_offsets),
          std::move(stream.indices),
          std::move(stream.values)};
}

CtfFile read_ctf(const std::filesystem::path& path, std::span<const StreamSpec> declared) {
  return read_whole(path, declared, /*infers=*/false);
}

CtfFile read_ctf(const std::filesystem::path& path, std::span<const StreamSpec> declared, Bookmark& bookmark,
                 int64_t tokens, SequenceIds& seen) {
  return Parser(path, declared, /*infers=*/false, bookmark, seen).parse(tokens);
}

CtfFile read_ctf(const std::filesystem::path& path) { return read_whole(path, {}, /*infers=*/true); }

CtfFile explore_ctf(const std::filesystem::path& path, std::span<const StreamSpec> found, Bookmark& bookmark,
                    int64_t tokens, SequenceIds& seen) {
  return Parser(path, found, /*infers=*/true, bookmark, seen).parse(tokens);
}

}  // namespace plait::io
