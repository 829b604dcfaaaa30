// The tokenizers of pretrained encoders.

#include "python/native/subwords.h"

#include <algorithm>

#include "plait/io/text.h"

namespace plait::python {

using text::Subwords;

namespace {

std::vector<text::Piece> pieces_of(const Subwords& subwords, const std::string& text) {
  std::vector<text::Piece> pieces;
  subwords.split(text, pieces);
  return pieces;
}

auto split(const Subwords& self, const std::string& text) {
  const std::vector<text::Piece> pieces = pieces_of(self, text);
  const std::vector<size_t> starts = io::is_ascii(text) ? std::vector<size_t>() : io::code_point_starts(text);
  const auto code_points = [&](uint32_t bytes) -> int64_t {
    return starts.empty() ? bytes : std::ranges::lower_bound(starts, bytes) - starts.begin();
  };
  std::vector<std::tuple<int, std::string, int64_t, int64_t, int64_t>> rows;
  rows.reserve(pieces.size());
  for (const auto [id, start, end, word] : pieces)
    rows.emplace_back(id, self.piece(id), code_points(start), code_points(end), word);
  return rows;
}

}  // namespace

void define_subwords(const Scope& scope) {
  const Scope type = scope.add_class<Subwords>("Subwords", "The tokenizer of a pretrained encoder.");
  type.def("split(self, text)", "The id, the spelling, the offsets and the word of each piece.", split);
  type.def("ids(self, text)", "The id of each piece.", [](const Subwords& self, const std::string& text) {
    std::vector<int> ids;
    for (const text::Piece& piece : pieces_of(self, text)) ids.push_back(piece.id);
    return ids;
  });
  type.def("split_word(self, word)", "The ids of one word.",
           [](const Subwords& self, const std::string& word) {
             std::vector<int> ids;
             self.split_word(word, ids);
             return ids;
           });
  type.def("piece(self, id)", "Its spelling.",
           [](const Subwords& self, int id) { return std::string(self.piece(id)); });
  type.def("special_ids(self)", "Of the beginning, the end and an unknown piece.",
           [](const Subwords& self) { return std::tuple(self.begin(), self.end(), self.unknown()); });
  type.def("size(self)", "The number of ids.", [](const Subwords& self) { return self.size(); });
  type.def("to_bytes(self) -> bytes", "The stored form.", [](const Subwords& self) -> nb::object {
    const std::string bytes = self.to_bytes();
    return nb::bytes(bytes.data(), bytes.size());
  });
  scope.def("read(folder)", "Read a checkpoint's tokenizer.",
            [](const Path& folder) { return Subwords::read(folder.bytes); });
  scope.def("from_bytes(contents: bytes)", "Open the stored form.", [](const Argument& contents) {
    if (!PyBytes_Check(contents.value.ptr())) contents.reject("bytes");
    const auto bytes = nb::borrow<nb::bytes>(contents.value);
    return Subwords::from_bytes({bytes.c_str(), bytes.size()}, "a pickled Subwords");
  });
}

}  // namespace plait::python
