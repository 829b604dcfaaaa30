#include "plait/tasks/model/features.h"

#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "plait/io/text.h"

namespace plait {
namespace {

constexpr size_t kLongestShape = 10;
constexpr size_t kCharactersAtEachEnd = 12;
constexpr int64_t kMostPiecesOfAWord = 128;

// For the pieces of a window's words.
int64_t room_in(const Pretrained& encoder) { return encoder.options.positions - 2; }

int32_t find_plain(std::string_view name, const data::Vocabulary& names, const text::Aliases& aliases) {
  const int32_t id = names.find(name);
  return id != data::kNoId ? id : aliases.find(name);
}

// As in "Aa" for "Oslo", "A000" for "AA123" and "0:00" for "7:30": only digits are told one by one.
std::string shape_of(std::string_view word) {
  std::string shape;
  for (int32_t previous = 0; !word.empty() && shape.size() < kLongestShape;) {
    int32_t kind = io::take_code_point(word);
    const utf8proc_category_t category = utf8proc_category(kind);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME) {
      kind = category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LT ? U'A' : U'a';
    }
    if (category == UTF8PROC_CATEGORY_ND) kind = '0';
    if (kind != previous || kind == '0') io::append_code_point(shape, kind);
    previous = kind;
  }
  return shape;
}

// The middle of a very long word, such as an address, tells little and is left out.
template <class Visit>
void for_each_character(std::string_view word, const Visit& visit) {
  size_t count = 0;
  for (std::string_view rest = word; !rest.empty(); ++count) io::take_code_point(rest);
  for (size_t i = 0; i < count; ++i) {
    const char* const start = word.data();
    io::take_code_point(word);
    if (i < kCharactersAtEachEnd || count - i <= kCharactersAtEachEnd)
      visit(std::string_view(start, word.data()));
  }
}

}  // namespace

void learn_spelling(std::string_view spelling, const Recipe& recipe, Vocabularies& vocabularies) {
  if (recipe.reads(Feature::shape)) vocabularies.shapes.add(shape_of(spelling));
  if (!recipe.reads(Feature::characters)) return;
  for_each_character(spelling, [&](std::string_view character) { vocabularies.characters.add(character); });
}

Forms::Forms(const Model& model) : model_(&model) {}

int32_t Forms::add(std::string_view spelling) {
  const int32_t index = typed_.add(spelling);
  if (index == std::ssize(typed_forms_))
    typed_forms_.push_back(add_new(spelling, model_->lexicon.encode(spelling)));
  return typed_forms_[index];
}

int32_t Forms::add_marker(int32_t word) {
  return add_new(model_->vocabularies.fields[kWordsField][word], word);
}

int32_t Forms::add_entry(std::string_view spelling) {
  const int32_t exact = model_->vocabularies.fields[kWordsField].find(spelling);
  return add_new(spelling, exact != data::kNoId ? exact : model_->lexicon.encode(spelling));
}

int32_t Forms::add_marked(int32_t form, const text::KnownValues::PatternMarks& marks) {
  if (marks.empty()) return form;
  const auto [entry, is_new] = marked_forms_.try_emplace({form, marks}, size());
  if (is_new) {
    // Copies, since adding a form moves the others.
    add_new(std::string(spelling(form)), word(form));
    forms_.back().pattern_marks = entry->first.second;
  }
  return entry->second;
}

// A piece belongs to the token that it starts in, or else to the next.
void Forms::add_running_text(std::span<const text::Token> tokens, std::vector<int32_t>& forms) {
  if (tokens.empty()) return;
  const char* const start = tokens.front().text.data();
  const auto end_of = [&](const text::Token& token) -> size_t { return token.text.end() - start; };
  std::vector<text::Piece> pieces;
  model_->vocabularies.encoder.value().subwords.split({start, end_of(tokens.back())}, pieces);
  std::vector<int32_t> ids;
  for (auto next = pieces.begin(); const text::Token& token : tokens) {
    for (ids.clear(); next != pieces.end() && next->start < end_of(token); ++next) ids.push_back(next->id);
    forms.push_back(add_new(token.text, model_->lexicon.encode(token.text), ids));
  }
}

int32_t Forms::add_new(std::string_view spelling, int32_t word) {
  std::vector<int32_t> pieces;
  if (const std::optional<Pretrained>& encoder = model_->vocabularies.encoder)
    encoder->subwords.split_word(spelling, pieces);
  return add_new(spelling, word, pieces);
}

int32_t Forms::add_new(std::string_view spelling, int32_t word, std::span<const int32_t> pieces) {
  const Vocabularies& known = model_->vocabularies;
  if (known.encoder) {
    const auto most = static_cast<size_t>(std::min(kMostPiecesOfAWord, room_in(*known.encoder)));
    pieces_.append_sequence(pieces.first(std::min(pieces.size(), most)));
  }
  Form& form = forms_.emplace_back(Form{std::string(spelling), word});
  if (known.shapes.size() > 0 || known.characters.size() > 0) {
    const std::string letters =
        known.lower_case ? model_->lexicon.in_lower_case(spelling) : text::plain(spelling);
    form.shape = find_plain(shape_of(letters), known.shapes, model_->plain_shapes);
    for_each_character(letters, [&](std::string_view character) {
      characters_.ids.push_back(find_plain(character, known.characters, model_->plain_characters));
    });
  }
  characters_.close_sequence();
  if (known.subwords) {
    known.subwords->split_word(known.lower_case ? model_->lexicon.in_lower_case(spelling) : form.spelling,
                               subwords_.ids);
    subwords_.ids.resize(std::min(std::ssize(subwords_.ids), subwords_.tokens() + kMostPiecesOfAWord));
    subwords_.close_sequence();
  }
  if (known.vectors)
    form.vector = model_->vector_lexicon.encode(known.lower_case ? model_->lexicon.in_lower_case(spelling)
                                                                 : form.spelling);
  if (!known.value_lists.empty()) form.bare_words = model_->tokenizer.bare_words(spelling);
  return size() - 1;
}

Batch Forms::batch(const data::Sequences& forms) const {
  if (std::optional<Windows> windows = windows_of(forms)) {
    Batch cut = batch(windows->tokens);
    cut.stitching = std::move(windows->stitching);
    return cut;
  }
  const Recipe& recipe = model_->recipe;
  const Layout layout = Layout::from_offsets(asarray(forms.offsets));
  Batch batch = recipe.is_recorded() ? words(forms.ids, layout) : ids_of(forms.ids, layout);
  if (recipe.reads(Feature::characters) && !recipe.is_recorded()) spell(forms, batch);
  add_context(forms, batch);
  return batch;
}

void Forms::add_context(const data::Sequences& forms, Batch& batch) const {
  if (model_->recipe.reads(Feature::value_marks))
    batch[Feature::value_marks] = Ragged(value_marks(forms), batch.layout);
  if (model_->vocabularies.encoder) add_pieces(forms, batch);
}

// A token without a piece of its own reads the one before it.
void Forms::add_pieces(const data::Sequences& forms, Batch& batch) const {
  const text::Subwords& subwords = model_->vocabularies.encoder.value().subwords;
  data::Sequences pieces;
  std::vector<int64_t> firsts;
  for (int64_t sequence = 0; sequence < forms.size(); ++sequence) {
    pieces.ids.push_back(subwords.begin());
    for (const int32_t form : forms[sequence]) {
      firsts.push_back(std::ssize(pieces.ids) - pieces.tokens() - (pieces_[form].empty() ? 1 : 0));
      pieces.ids.insert(pieces.ids.end(), pieces_[form].begin(), pieces_[form].end());
    }
    pieces.ids.push_back(subwords.end());
    pieces.close_sequence();
  }
  batch[Feature::pieces] = pieces.gather();
  batch[Feature::first_piece] = Ragged(asarray(firsts), batch.layout);
}

std::optional<Windows> Forms::windows_of(const data::Sequences& forms) const {
  const std::optional<Pretrained>& encoder = model_->vocabularies.encoder;
  if (!encoder) return std::nullopt;
  return cut_into_windows(forms, room_in(*encoder), [&](int32_t form) { return pieces_.length(form); });
}

Batch Forms::words(std::span<const int32_t> forms, Layout layout) const {
  Batch batch = ids_of(forms, std::move(layout));
  if (model_->recipe.reads(Feature::characters))
    batch[Feature::characters] = characters_.gather(std::vector<int64_t>(forms.begin(), forms.end()));
  return batch;
}

Batch Forms::ids_of(std::span<const int32_t> forms, Layout layout) const {
  Batch batch{.layout = std::move(layout)};
  const auto set = [&](Feature feature, int32_t Form::* id) {
    batch[feature] = Ragged(ids_of(forms, id), batch.layout);
  };
  set(Feature::word, &Form::word);
  if (model_->recipe.reads(Feature::shape)) set(Feature::shape, &Form::shape);
  if (model_->recipe.reads(Feature::vector)) set(Feature::vector, &Form::vector);
  if (model_->vocabularies.subwords)
    batch[Feature::subwords] = subwords_.gather(std::vector<int64_t>(forms.begin(), forms.end()));
  return batch;
}

Tensor Forms::ids_of(std::span<const int32_t> forms, int32_t Form::* id) const {
  Tensor ids = Tensor::empty({{std::ssize(forms)}, DType::int64});
  std::ranges::transform(forms, ids.mutable_data<int64_t>(), [&](int32_t form) { return forms_[form].*id; });
  return ids;
}

void Forms::spell(const data::Sequences& forms, Batch& batch) const {
  std::vector<int64_t> distinct(forms.ids.begin(), forms.ids.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  batch[Feature::characters] = characters_.gather(distinct);
  batch.spellings = Tensor::empty({{forms.tokens()}, DType::int64});
  std::ranges::transform(forms.ids, batch.spellings.mutable_data<int64_t>(), [&](int64_t form) {
    return std::ranges::lower_bound(distinct, form) - distinct.begin();
  });
}

Tensor Forms::value_marks(const data::Sequences& forms) const {
  const int64_t width = model_->known_values.marks_per_token();
  Tensor marks = Tensor::empty({{forms.tokens(), width}});
  const std::span rows(marks.mutable_data<float>(), marks.size());
  std::ranges::fill(rows, 0);
  std::vector<std::string_view> tokens;
  for (int64_t sequence = 0; sequence < forms.size(); ++sequence) {
    tokens.clear();
    for (const int32_t form : forms[sequence]) tokens.emplace_back(forms_[form].bare_words);
    model_->known_values.mark(tokens, rows.subspan(forms.offsets[sequence] * width));
  }
  for (int64_t token = 0; model_->known_values.has_patterns() && token < forms.tokens(); ++token) {
    for (const int32_t place : pattern_marks(forms.ids[token])) rows[token * width + place] = 1;
  }
  return marks;
}

}  // namespace plait
