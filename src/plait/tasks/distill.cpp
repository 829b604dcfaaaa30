#include "plait/tasks/distill.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/job.h"
#include "plait/core/memory.h"
#include "plait/io/folder_claim.h"
#include "plait/io/text.h"
#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/training/lessons.h"
#include "plait/tasks/training/out_folder.h"
#include "plait/tasks/training/tutor.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLessonsFolder = "lessons";
constexpr int64_t kWindowTokens = 300'000;
constexpr size_t kSentencesTimed = 50;

// For the teacher's answers in a run that saves nothing.
class TemporaryFolder {
 public:
  TemporaryFolder() : name_(fs::temp_directory_path() / "plait-XXXXXX") {
    if (::mkdtemp(name_.data()) == nullptr)
      fail<FileError>("cannot make {}: {}", name_, std::generic_category().message(errno));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code error;
    fs::remove_all(name_, error);
  }

  fs::path path() const { return name_; }

 private:
  std::string name_;
};

void check(const Model& teacher, const DistillOptions& options, Notes& notes) {
  if (!options.train && options.unlabelled.empty()) fail("distill: expected train, unlabelled or both");
  if (options.variations.value_or(0) < 0)
    fail("distill: expected variations to be at least 0, got {}", *options.variations);
  if (distributed::size() > 1) fail("distill runs in one process; start it without mpirun");
  // A pipe must be opened only once.
  for (const fs::path& file : options.unlabelled.files) {
    if (std::error_code error; !fs::is_other(file, error)) io::File::open(file);
  }
  for (size_t head = 0; head < teacher.recipe.heads.size(); ++head) {
    if (teacher.recipe.heads[head].field == teacher.recipe.first_target(teacher.target(head).per)) continue;
    notes.warn(formatted("the student learns one kind of tag and one of intent, and leaves out {}",
                         io::in_quotes(teacher.target(head).name)));
  }
}

TrainOptions student_options(const Model& teacher, const DistillOptions& options) {
  TrainOptions own{.dev = options.dev,
                   .out = options.out,
                   .config = options.config,
                   .reading = options.reading,
                   .overwrite = options.overwrite,
                   .device = options.device,
                   .seed = options.seed,
                   .epochs = options.epochs,
                   .window = kWindowTokens,
                   .resume = options.resume,
                   .checkpoint_seconds = options.checkpoint_seconds,
                   .progress = options.progress,
                   .interrupted = options.interrupted};
  for (const text::ValueList& list : teacher.vocabularies.value_lists) {
    if (!list.labels.empty()) own.values.push_back({list.labels, list.values});
  }
  return own;
}

// Rejects a bad recipe before the teacher has done its work.
int64_t seed_of(const DistillOptions& options) {
  const Recipe recipe =
      options.config ? read_recipe_over(student_recipe(), *options.config) : student_recipe();
  if (recipe.training.hold_out > 0)
    fail<FileError>("{}: a student holds out no labels of its teacher; leave out 'hold_out', or pass --dev",
                    recipe.file);
  return options.seed.value_or(recipe.training.seed);
}

ModelFigures figures_of(const Tagger& tagger, std::span<const std::string> sentences,
                        std::optional<Evaluation> dev) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (const std::string& sentence : sentences.first(std::min(sentences.size(), kSentencesTimed))) {
    const Clock::time_point start = Clock::now();
    tagger.predict(sentence);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return {parameter_count(tagger.model()), digest_of(tagger).bytes, times[times.size() / 2], std::move(dev)};
}

Agreement agreement_of(const Tagger& teacher, const Tagger& student, std::span<const std::string> sentences) {
  const std::vector<Prediction> taught = teacher.predict(sentences, {.tokenized = true});
  const std::vector<Prediction> learned = student.predict(sentences, {.tokenized = true});
  TagLists taught_tags, learned_tags;
  int64_t same_intents = 0;
  for (size_t place = 0; place < sentences.size(); ++place) {
    taught_tags.push_back(taught[place].tags);
    learned_tags.push_back(learned[place].tags);
    const std::optional<RankedLabel>& first = taught[place].intent;
    const std::optional<RankedLabel>& second = learned[place].intent;
    if (first && second && first->label == second->label) ++same_intents;
  }
  Agreement agreement{std::ssize(sentences)};
  if (!student.intents().empty()) agreement.intents = rate(same_intents, agreement.sentences);
  if (student.model().recipe.first_target(Per::token))
    agreement.tags = score_tags(taught_tags, learned_tags).total.f1();
  return agreement;
}

}  // namespace

Distillation distill(const Tagger& teacher, const DistillOptions& options) {
  Notes notes{options.progress};
  check(teacher.model(), options, notes);
  TrainOptions training = student_options(teacher.model(), options);
  check_options(training);
  const int64_t seed = seed_of(options);
  const bool resumes = check_folder(training);
  std::optional<Evaluation> teachers_dev;
  if (options.dev) teachers_dev = teacher.evaluate({*options.dev, options.reading});

  std::optional<TemporaryFolder> temporary;
  const fs::path folder =
      (options.out ? checkpoint_folder(*options.out) : temporary.emplace().path()) / kLessonsFolder;
  if (resumes) Lessons::require_same(folder, teacher, options, seed);
  if (!resumes || !Lessons::are_in(folder)) {
    std::optional<io::FolderClaim> claim;
    if (options.out) claim.emplace(*options.out);
    Lessons::write(folder, teacher, options, seed, notes);
    release_pooled_memory();
  }
  const Lessons lessons(folder);
  const auto [labelled, unlabelled, variations] = lessons.counts();
  notes.note(formatted("the student learns from {} labelled and {}, and {}", io::with_commas(labelled),
                       io::counted(unlabelled, "unlabelled sentence"), io::counted(variations, "variation")));

  training.train = lessons.corpus();
  const Tutor tutor(teacher, lessons, student_recipe());
  TrainResult trained = train_with(training, &tutor);
  Lessons::discard(folder);
  notes.warnings.insert(notes.warnings.end(), trained.warnings.begin(), trained.warnings.end());
  return {.tagger = trained.tagger,
          .teacher = figures_of(teacher, lessons.held_out(), std::move(teachers_dev)),
          .student = figures_of(trained.tagger, lessons.held_out(), std::move(trained.dev)),
          .agreement = agreement_of(teacher, trained.tagger, lessons.held_out()),
          .labelled = labelled,
          .unlabelled = unlabelled,
          .variations = variations,
          .epochs = trained.epochs,
          .warnings = std::move(notes.warnings)};
}

}  // namespace plait
