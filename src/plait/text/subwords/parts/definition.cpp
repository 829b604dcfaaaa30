#include "plait/text/subwords/parts/definition.h"

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/limits.h"

namespace plait::text::subwords {

void Definition::add(int64_t id, std::string_view text) {
  if (id < 0) fail<FileError>("{}: expected an id from 0 for {}, got {}", file, io::in_quotes(text), id);
  if (id >= kMaxPieces)
    fail<FileError>("{}: more than the limit of {}", file, io::counted(kMaxPieces, "piece"));
  if (text.size() > kMaxPieceBytes) {
    fail<FileError>("{}: the piece {} is longer than the limit of {}", file, io::in_quotes(text),
                    io::counted(kMaxPieceBytes, "byte"));
  }
  if (id >= std::ssize(pieces)) pieces.resize(id + 1);
  std::string& present = pieces[id].text;
  if (!present.empty() && present != text)
    fail<FileError>("{}: {} and {} both have the id {}", file, io::in_quotes(present), io::in_quotes(text),
                    id);
  present = text;
}

int32_t Definition::find(std::string_view text) const {
  auto id = static_cast<int32_t>(pieces.size()) - 1;
  while (id >= 0 && pieces[id].text != text) --id;
  return id;
}

int32_t Definition::make_special(std::string_view text) {
  const int32_t id = find(text);
  if (id < 0) fail<FileError>("{}: the vocabulary lacks the special piece {}", file, io::in_quotes(text));
  pieces[id].special = true;
  return id;
}

}  // namespace plait::text::subwords
