// Reads the older files of BERT's tokenizer, as Transformers does.

#include <algorithm>
#include <array>

#include "plait/core/format.h"
#include "plait/io/number.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/definition.h"
#include "plait/text/subwords/parts/field.h"

namespace plait::text::subwords {
namespace {

// A file that may be missing.
class SettingsFile {
 public:
  explicit SettingsFile(const std::filesystem::path& path) : name_(path.string()) {
    if (std::error_code error; std::filesystem::exists(path, error)) document_ = read_json(path);
  }

  Field root() const { return {document_, name_}; }

 private:
  std::string name_;
  io::Value document_;
};

void read_lines(const std::filesystem::path& file, Definition& definition) {
  const std::string bytes = read_limited(file);
  int64_t id = 0;
  for (std::string_view rest = bytes; !rest.empty(); ++id) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (io::find_invalid_utf8(line) != std::string_view::npos)
      fail<FileError>("{}:{}: expected UTF-8 text", definition.file, id + 1);
    definition.add(id, line);
  }
}

// Other tokenizers have a vocab.txt too, and would silently give other pieces.
void require_bert(const Field& config) {
  constexpr std::array<std::string_view, 4> kClasses = {"BertTokenizer", "DistilBertTokenizer",
                                                        "ElectraTokenizer", "MobileBertTokenizer"};
  const Field type = config["tokenizer_class"];
  std::string_view name = type.text(kClasses[0]);
  if (name.ends_with("Fast")) name.remove_suffix(4);
  if (std::ranges::count(kClasses, name) == 0) type.refuse(io::in_quotes(type.text()));
  if (const Field words = config["word_tokenizer_type"]; !words.absent())
    words.refuse(io::in_quotes(words.text()));
  if (const Field basic = config["do_basic_tokenize"]; !basic.flag(true)) basic.refuse("false");
  if (const Field kept = config["never_split"]; !kept.items().empty())
    kept.refuse("words that are kept whole");
}

std::string_view text_of_token(const Field& token) {
  return (token.is_table() ? token["content"] : token).text();
}

void read_tokens_beside(const Field& config, const Field& older_file, Definition& definition) {
  const auto refuse = [](const Field& where, std::string_view text) {
    where.refuse(formatted("added tokens that are not special, such as {}", io::in_quotes(text)));
  };
  if (const Field tokens = config["added_tokens_decoder"]; !tokens.absent()) {
    for (const auto& [number, value] : tokens.table()) {
      const Field token = tokens.member(number, &value);
      const int64_t id = io::parse_integer(number).value_or(-1);
      if (id < 0 || !token.is_table()) tokens.expected("an object of ids and their tokens");
      if (!token["special"].flag(false)) refuse(tokens, text_of_token(token));
      definition.add(id, text_of_token(token));
      definition.pieces[id].special = true;
    }
  }
  if (older_file.absent()) return;
  for (const auto& [text, value] : older_file.table()) {
    const auto* id = value.as<int64_t>();
    if (id == nullptr || *id < 0 || *id >= std::ssize(definition.pieces) || !definition.pieces[*id].special)
      refuse(older_file, text);
  }
}

}  // namespace

Definition read_vocab_txt(const std::filesystem::path& file) {
  const SettingsFile config_file(file.parent_path() / "tokenizer_config.json");
  const SettingsFile names_file(file.parent_path() / "special_tokens_map.json");
  const SettingsFile added_file(file.parent_path() / "added_tokens.json");
  const Field config = config_file.root();
  require_bert(config);

  const bool lowers = config["do_lower_case"].flag(true);
  const BertRules rules{.isolates_han = config["tokenize_chinese_chars"].flag(true),
                        .strips_accents = config["strip_accents"].flag(lowers),
                        .lowers = lowers};
  Definition definition{.file = file.string(), .model = WordPieceDefinition{rules}};
  read_lines(file, definition);

  const auto name_of = [&](std::string_view key, std::string_view fallback) {
    const Field token = config[key].absent() ? names_file.root()[key] : config[key];
    return token.absent() ? fallback : text_of_token(token);
  };
  definition.begin = definition.make_special(name_of("cls_token", "[CLS]"));
  definition.end = definition.make_special(name_of("sep_token", "[SEP]"));
  definition.unknown = definition.make_special(name_of("unk_token", "[UNK]"));
  for (const std::string_view name : {name_of("pad_token", "[PAD]"), name_of("mask_token", "[MASK]")}) {
    if (definition.find(name) >= 0) definition.make_special(name);
  }
  read_tokens_beside(config, added_file.root(), definition);
  return definition;
}

}  // namespace plait::text::subwords
