// Reads tokenizer.json, the file of Hugging Face's `tokenizers`.

#include <algorithm>
#include <cmath>
#include <optional>

#include "plait/core/format.h"
#include "plait/io/number.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/definition.h"
#include "plait/text/subwords/parts/field.h"
#include "plait/text/subwords/parts/limits.h"
#include "plait/text/subwords/parts/metaspace.h"

namespace plait::text::subwords {
namespace {

// The steps of a normalizer or a pre-tokenizer, to be taken in their order.
class Steps {
 public:
  Steps(Field component, std::string_view key_of_sequence, std::string_view model)
      : component_(std::move(component)), model_(model) {
    add(component_, key_of_sequence);
  }

  std::optional<Field> take(std::string_view type) {
    if (next_ == steps_.size() || steps_[next_]["type"].text() != type) return {};
    return steps_[next_++];
  }

  Field require(std::string_view type) {
    if (std::optional<Field> step = take(type)) return *step;
    finish();
    component_.refuse(formatted("{} without '{}'", model_, type));
  }

  void finish() const {
    if (next_ < steps_.size())
      component_.refuse(formatted("{} with {}", io::in_quotes(steps_[next_]["type"].text()), model_));
  }

 private:
  void add(const Field& step, std::string_view key_of_sequence) {
    if (step.absent()) return;
    if (step["type"].text() != "Sequence") return steps_.push_back(step);
    for (const Field& inner : step[key_of_sequence].items()) add(inner, key_of_sequence);
  }

  Field component_;
  std::string_view model_;
  std::vector<Field> steps_;
  size_t next_ = 0;
};

void require_flag(const Field& field, bool implemented) {
  if (field.flag(implemented) != implemented) field.refuse(implemented ? "false" : "true");
}

void require_text(const Field& field, std::string_view implemented) {
  if (field.text(implemented) != implemented) field.refuse(io::in_quotes(field.text()));
}

void read_ids(const Field& vocab, Definition& definition) {
  for (const auto& [text, value] : vocab.table()) {
    const auto* id = value.as<int64_t>();
    if (id == nullptr) vocab.expected("an object of pieces and their ids");
    definition.add(*id, text);
  }
}

std::string from_base64(const Field& field) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string_view text = field.text("");
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  for (int count = 0; const char digit : text) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) field.expected("Base64");
    bits = bits << 6 | value;
    if (count += 6; count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// `tokenizers` rounds a number's digits to a double and then divides, which can be off in the last bit. That
// bit decides between two orders of the same pieces, as in a row of dots, so the same is done here.
std::optional<double> score_of(const io::Value& value) {
  if (const auto* integer = value.as<int64_t>()) return static_cast<double>(*integer);
  const auto* numeral = value.as<io::Value::Numeral>();
  if (numeral == nullptr) return {};
  std::string digits = numeral->text;
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const std::optional<int64_t> whole = io::parse_integer(digits);
  if (!whole) return io::parse_double(numeral->text);
  return static_cast<double>(*whole) / std::pow(10.0, static_cast<double>(digits.size() - point));
}

WordPieceDefinition read_wordpiece(const Field& model, Steps& normalizer, Steps& pre_tokenizer,
                                   Definition& definition) {
  WordPieceDefinition wordpiece{{0, 0, 0, 0}, std::string(model["continuing_subword_prefix"].text("##"))};
  if (const auto bert = normalizer.take("BertNormalizer")) {
    const bool lowers = (*bert)["lowercase"].flag(true);
    wordpiece.rules = {(*bert)["clean_text"].flag(true), (*bert)["handle_chinese_chars"].flag(true),
                       (*bert)["strip_accents"].flag(lowers), lowers};
  }
  pre_tokenizer.require("BertPreTokenizer");
  const Field longest = model["max_input_chars_per_word"];
  wordpiece.rules.longest_word =
      static_cast<int32_t>(std::clamp<int64_t>(longest.integer(100), 0, INT32_MAX));
  read_ids(model["vocab"], definition);
  definition.unknown = definition.make_special(model["unk_token"].text());
  return wordpiece;
}

// Older files have "a b", and newer ones ["a", "b"].
std::optional<std::pair<std::string, std::string>> merge_of(const io::Value& value) {
  if (const auto* text = value.as<std::string>()) {
    const size_t space = text->find(' ');
    if (space == std::string::npos) return {};
    return {{text->substr(0, space), text->substr(space + 1)}};
  }
  const auto* pair = value.as<io::Value::List>();
  if (pair == nullptr || pair->size() != 2) return {};
  const auto* left = pair->front().as<std::string>();
  const auto* right = pair->back().as<std::string>();
  if (left == nullptr || right == nullptr) return {};
  return {{*left, *right}};
}

BpeDefinition read_bpe(const Field& model, Steps& pre_tokenizer, const Field& post_processor,
                       Definition& definition) {
  const Field byte_level = pre_tokenizer.require("ByteLevel");
  require_flag(byte_level["use_regex"], true);
  require_flag(model["ignore_merges"], false);
  require_text(model["continuing_subword_prefix"], "");
  require_text(model["end_of_word_suffix"], "");
  if (!model["dropout"].absent()) model["dropout"].refuse("dropout of merges");

  BpeDefinition bpe{{byte_level["add_prefix_space"].flag(true)}};
  if (post_processor["type"].text("") == "RobertaProcessing") {
    bpe.rules.trims_offsets = post_processor["trim_offsets"].flag(true);
    bpe.rules.keeps_first_space = post_processor["add_prefix_space"].flag(true);
  }
  read_ids(model["vocab"], definition);
  const Field merges = model["merges"];
  if (std::ssize(merges.list()) > kMaxMerges)
    fail<FileError>("{}: more than the limit of {}", definition.file, io::counted(kMaxMerges, "merge"));
  for (const io::Value& item : merges.list()) {
    auto merge = merge_of(item);
    if (!merge) merges.expected("a list of pairs of pieces");
    bpe.merges.push_back(std::move(*merge));
  }
  return bpe;
}

MetaspaceRules read_metaspace(Steps& normalizer, Steps& pre_tokenizer) {
  MetaspaceRules rules;
  if (const auto strip = normalizer.take("Strip")) {
    require_flag((*strip)["strip_left"], false);
    rules.strips_end = (*strip)["strip_right"].flag();
  }
  if (const auto replace = normalizer.take("Replace")) {
    const std::string_view content = (*replace)["content"].text();
    if ((*replace)["pattern"]["Regex"].text("") != " {2,}" || (content != " " && content != kMetaspaceText))
      replace->refuse("'Replace' of anything but runs of spaces");
    rules.run_of_spaces = content == " " ? ' ' : kMetaspace;
  }
  rules.splits_at_white_space = pre_tokenizer.take("WhitespaceSplit").has_value();
  const Field metaspace = pre_tokenizer.require("Metaspace");
  require_text(metaspace["replacement"], kMetaspaceText);
  require_text(metaspace["prepend_scheme"], "always");
  require_flag(metaspace["add_prefix_space"], true);
  require_flag(metaspace["split"], true);
  return rules;
}

UnigramDefinition read_unigram(const Field& model, Steps& normalizer, Steps& pre_tokenizer,
                               Definition& definition) {
  UnigramDefinition unigram;
  if (const auto precompiled = normalizer.take("Precompiled"))
    unigram.charsmap = from_base64((*precompiled)["precompiled_charsmap"]);
  unigram.rules = read_metaspace(normalizer, pre_tokenizer);
  require_flag(model["byte_fallback"], false);

  const Field vocab = model["vocab"];
  for (const io::Value& item : vocab.list()) {
    const auto* pair = item.as<io::Value::List>();
    const auto* text = pair != nullptr && pair->size() == 2 ? pair->front().as<std::string>() : nullptr;
    const std::optional<double> score = text != nullptr ? score_of(pair->back()) : std::nullopt;
    if (!score) vocab.expected("a list of pieces with their scores");
    definition.add(std::ssize(unigram.scores), *text);
    unigram.scores.push_back(*score);
  }
  const int64_t unknown = model["unk_id"].integer();
  if (unknown < 0 || unknown >= std::ssize(unigram.scores)) model["unk_id"].expected("the id of a piece");
  definition.unknown = static_cast<int32_t>(unknown);
  definition.pieces[unknown].special = true;
  return unigram;
}

void read_added_tokens(const Field& tokens, Definition& definition) {
  for (const Field& token : tokens.items()) {
    const std::string_view text = token["content"].text();
    if (!token["special"].flag(false))
      tokens.refuse(formatted("added tokens that are not special, such as {}", io::in_quotes(text)));
    const int64_t id = token["id"].integer();
    definition.add(id, text);
    definition.pieces[id].special = true;
  }
}

int32_t special_id(const Field& field, Definition& definition) {
  const int64_t id = field.integer();
  if (id < 0 || id >= std::ssize(definition.pieces)) field.expected("the id of a piece");
  definition.pieces[id].special = true;
  return static_cast<int32_t>(id);
}

void read_template(const Field& processor, Definition& definition) {
  const auto refuse = [&] {
    processor.refuse("a template other than a special piece on each side of the text");
  };
  const std::vector<Field> parts = processor["single"].items();
  if (parts.size() != 3 || parts[1]["Sequence"]["type_id"].integer(-1) != 0) refuse();
  const auto id_of = [&](const Field& special) {
    if (special["type_id"].integer(-1) != 0) refuse();
    const std::vector<Field> ids = processor["special_tokens"][special["id"].text()]["ids"].items();
    if (ids.size() != 1) refuse();
    return special_id(ids[0], definition);
  };
  definition.begin = id_of(parts[0]["SpecialToken"]);
  definition.end = id_of(parts[2]["SpecialToken"]);
}

void read_post_processor(const Field& processor, Definition& definition) {
  if (processor.absent()) processor.refuse("a tokenizer with no special pieces around the text");
  const std::string_view type = processor["type"].text();
  if (type == "TemplateProcessing") return read_template(processor, definition);
  if (type != "BertProcessing" && type != "RobertaProcessing") processor.refuse(io::in_quotes(type));
  const auto id_of = [&](const Field& pair) {
    if (pair.list().size() != 2) pair.expected("a piece and its id");
    return special_id(pair.items()[1], definition);
  };
  definition.begin = id_of(processor["cls"]);
  definition.end = id_of(processor["sep"]);
}

// Older files do not say.
std::string_view type_of(const Field& model) {
  if (model.absent()) model.expected("an object");
  if (!model["type"].absent()) return model["type"].text();
  if (!model["merges"].absent()) return "BPE";
  if (!model["vocab"].is_table()) return "Unigram";
  return model["max_input_chars_per_word"].absent() ? "WordLevel" : "WordPiece";
}

}  // namespace

Definition read_tokenizer_json(const std::filesystem::path& file) {
  const io::Value document = read_json(file);
  const std::string name = file.string();
  const Field root(document, name);
  const Field model = root["model"];
  const Field post_processor = root["post_processor"];
  const std::string_view type = type_of(model);
  Steps normalizer(root["normalizer"], "normalizers", type);
  Steps pre_tokenizer(root["pre_tokenizer"], "pretokenizers", type);

  Definition definition{.file = name};
  if (type == "WordPiece") {
    definition.model = read_wordpiece(model, normalizer, pre_tokenizer, definition);
  } else if (type == "BPE") {
    definition.model = read_bpe(model, pre_tokenizer, post_processor, definition);
  } else if (type == "Unigram") {
    definition.model = read_unigram(model, normalizer, pre_tokenizer, definition);
  } else {
    model.refuse(io::in_quotes(type));
  }
  normalizer.finish();
  pre_tokenizer.finish();
  read_added_tokens(root["added_tokens"], definition);
  read_post_processor(post_processor, definition);

  // Every byte has a piece, so such a file need not name an unknown one.
  if (type == "BPE") {
    const std::string_view unknown = model["unk_token"].text("<unk>");
    definition.unknown = definition.find(unknown) < 0 ? definition.end : definition.make_special(unknown);
  }
  return definition;
}

}  // namespace plait::text::subwords
