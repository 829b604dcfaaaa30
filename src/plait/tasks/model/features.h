#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/tasks/model/model.h"
#include "plait/tasks/model/windows.h"

namespace plait {

// Adds the shape and the characters of a plain or a folded word to those that a model will know.
void learn_spelling(std::string_view spelling, const Recipe& recipe, Vocabularies& vocabularies);

// Distinct words as they were written, with all that a model reads of each worked out once.
class Forms {
 public:
  // `model` must outlive this.
  explicit Forms(const Model& model);

  // These give the form's id. The first never gives a marker, whatever is typed.
  int32_t add(std::string_view spelling);
  int32_t add_marker(int32_t word);
  // For a word of a corpus, which may hold the markers.
  int32_t add_entry(std::string_view spelling);
  // The same word where patterns have set these marks. So it keeps them wherever augmentation puts it.
  int32_t add_marked(int32_t form, const text::KnownValues::PatternMarks& marks);
  const text::KnownValues::PatternMarks& pattern_marks(int32_t form) const {
    return forms_[form].pattern_marks;
  }

  // The tokens of one passage, with the pieces that an encoder's tokenizer makes of its text as a whole.
  void add_running_text(std::span<const text::Token> tokens, std::vector<int32_t>& forms);

  int32_t size() const { return static_cast<int32_t>(forms_.size()); }
  const std::string& spelling(int32_t form) const { return forms_[form].spelling; }
  // Its id in the model's vocabulary of words.
  int32_t word(int32_t form) const { return forms_[form].word; }

  // Each distinct word is spelled once. A sequence that is too long for an encoder becomes several.
  Batch batch(const data::Sequences& forms) const;
  // What depends on the word alone, with the characters of each token.
  Batch words(std::span<const int32_t> forms, Layout layout) const;
  // What depends on a word's neighbours too. The sequences fit the encoder, if there is one.
  void add_context(const data::Sequences& forms, Batch& batch) const;
  // None if all sequences fit.
  std::optional<Windows> windows_of(const data::Sequences& forms) const;

 private:
  struct Form {
    std::string spelling;
    int32_t word = data::kNoId;
    int32_t shape = data::kNoId;
    int32_t vector = data::kNoId;
    std::string bare_words;
    text::KnownValues::PatternMarks pattern_marks;
  };

  int32_t add_new(std::string_view spelling, int32_t word);
  int32_t add_new(std::string_view spelling, int32_t word, std::span<const int32_t> pieces);
  Tensor value_marks(const data::Sequences& forms) const;
  void add_pieces(const data::Sequences& forms, Batch& batch) const;
  Tensor ids_of(std::span<const int32_t> forms, int32_t Form::* id) const;
  Batch ids_of(std::span<const int32_t> forms, Layout layout) const;
  void spell(const data::Sequences& forms, Batch& batch) const;

  const Model* model_;
  std::vector<Form> forms_;
  data::Sequences characters_;
  data::Sequences pieces_;  // of an encoder
  data::Sequences subwords_;
  data::Vocabulary typed_;  // what `add` was given
  std::vector<int32_t> typed_forms_;
  std::map<std::pair<int32_t, text::KnownValues::PatternMarks>, int32_t> marked_forms_;
};

}  // namespace plait
