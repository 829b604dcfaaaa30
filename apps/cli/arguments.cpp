#include "arguments.h"

#include <CLI/CLI.hpp>

#include <charconv>
#include <functional>
#include <limits>
#include <sstream>
#include <vector>

#include "plait/core/threads.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/recipe/recipe_changes.h"

namespace plait::cli {
namespace {

constexpr int64_t kMaxCount = 1'000'000'000;

CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& placeholder,
                      const std::string& help, const std::function<void(const std::string&)>& store) {
  const auto checked = [=](const std::string& text) {
    if (text.empty()) throw UsageError(name + ": expected a value, got an empty one");
    store(text);
  };
  return app.add_option_function<std::string>(name, checked, help)->type_name(placeholder);
}

template <class Path>
CLI::Option* add_path(CLI::App& app, const std::string& name, const std::string& placeholder,
                      const std::string& help, Path& path) {
  return add_text(app, name, placeholder, help,
                  [&path](const std::string& text) { path = std::filesystem::path(text); });
}

// CLI11 would read "010" as octal, and clamp what overflows.
template <class Number>
void add_number(CLI::App& app, const std::string& name, const std::string& help, io::IntegerRange range,
                Number& number) {
  add_text(app, name, "N", help, [name, range, &number](const std::string& text) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < range.least ||
        value > range.most) {
      throw UsageError(name + ": expected a whole number from " + std::to_string(range.least) + " to " +
                       std::to_string(range.most) + ", got " + io::in_quotes(text));
    }
    number = static_cast<Number>(value);
  });
}

void add_share(CLI::App& app, const std::string& name, const std::string& help, double& share) {
  add_text(app, name, "P", help, [name, &share](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
    if (error != std::errc() || end != text.data() + text.size() || !(share >= 0 && share <= 1)) {
      throw UsageError(name + ": expected a number from 0 to 1, got " + io::in_quotes(text));
    }
  });
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, ',');) parts.push_back(part);
  return parts;
}

Values parse_values(const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == 0 || sign == std::string::npos || sign + 1 == text.size()) {
    throw UsageError("--values: expected LABEL=FILE, got " + io::in_quotes(text));
  }
  return {split_at_commas(text.substr(0, sign)), std::filesystem::path(text.substr(sign + 1))};
}

void add_choice(CLI::App& app, const std::string& name, const std::string& help, const io::Names& choices,
                const std::function<void(const std::string&)>& store) {
  add_text(app, name, CLI::detail::join(choices, "|"), help, [=](const std::string& text) {
    if (std::ranges::count(choices, text) == 0) {
      throw UsageError(name + ": the choices are " + io::listed(choices) + ", got " + io::in_quotes(text));
    }
    store(text);
  });
}

void add_fields(CLI::App& app, const std::string& help, corpus::ReadOptions& reading) {
  add_text(app, "--fields", "ROLE=NAME[,...]", help, [&reading](const std::string& text) {
    for (const std::string& pair : split_at_commas(text)) {
      const size_t sign = pair.find('=');
      if (sign == 0 || sign == std::string::npos || sign + 1 == pair.size())
        throw UsageError("--fields: expected ROLE=NAME, as in text=utterance, got " + io::in_quotes(pair));
      reading.fields[pair.substr(0, sign)] = pair.substr(sign + 1);
    }
  });
}

void add_reading(CLI::App& app, corpus::ReadOptions& reading) {
  add_choice(app, "--format", "How to read the corpus (default: by its name and its content)",
             corpus::format_names(), [&reading](const std::string& name) { reading.format = name; });
  add_fields(app, "The keys or columns of text, tags, entities and intent, as in text=2,tags=3", reading);
  add_choice(app, "--offsets", "What the offsets of entities count",
             {"code-points", "utf-16", "utf-8", "nfc"},
             [&reading](const std::string& name) { reading.offsets = name; });
  add_text(app, "--tag-names", "NAME,...", "The names of tags that are numbers, from 0",
           [&reading](const std::string& text) { reading.tag_names = split_at_commas(text); });
  add_text(app, "--intent-names", "NAME,...", "The names of intents that are numbers, from 0",
           [&reading](const std::string& text) { reading.intent_names = split_at_commas(text); });
}

void add_computing(CLI::App& app, Arguments& arguments) {
  add_number(app, "--threads", "Threads to compute with (default: all usable cores)", {1, kMaxThreads},
             arguments.threads);
  add_choice(app, "--device", "Where to compute (default: cpu)", {"cpu", "cuda"},
             [&](const std::string& name) { arguments.device = name == "cpu" ? Device::cpu : Device::cuda; });
}

CLI::App& add_command(CLI::App& app, Command command, const std::string& name, const std::string& help,
                      Arguments& arguments) {
  CLI::App& subcommand = *app.add_subcommand(name, help);
  subcommand.add_flag("--json", arguments.json, "Print the result as JSON");
  subcommand.callback([command, &arguments] { arguments.command = command; });
  return subcommand;
}

template <class Content>
CLI::Option* add_corpus(CLI::App& app, const std::string& help, Content& content) {
  const auto store = [&content](const std::vector<std::string>& files) {
    if (std::ranges::count(files, "") > 0) throw UsageError("--train: expected a value, got an empty one");
    content = files.size() == 1 ? CorpusContent(files[0]) : Shards{{files.begin(), files.end()}};
  };
  return app.add_option_function<std::vector<std::string>>("--train", store, help)->type_name("FILE");
}

// What train and crossval share.
void add_learning(CLI::App& train, Arguments& arguments) {
  TrainOptions& options = arguments.train;
  add_corpus(train, "The corpus to learn from, or its shards", options.train)->required();
  add_path(train, "--config", "FILE.toml", "The recipe (default: what `plait recipe` prints)",
           options.config);
  add_number(train, "--seed", "Replaces the recipe's seed", {0}, options.seed);
  add_number(train, "--epochs", "Replaces the recipe's epochs", {1, kMaxCount}, options.epochs);
  add_number(train, "--minibatch", "Replaces the recipe's minibatch size, in tokens", {1, kMaxCount},
             options.minibatch);
  add_text(train, "--encoder", "NAME|DIR",
           "A pretrained encoder to fine-tune: its name on the hub, or a folder",
           [&options](const std::string& name) { options.encoder = name; });
  add_path(train, "--init", "DIR", "A saved model to train further", options.init);
  train
      .add_option_function<std::vector<std::string>>(
          "--values",
          [&options](const std::vector<std::string>& lists) {
            for (const std::string& list : lists) options.values.push_back(parse_values(list));
          },
          "Known values of a label, one a line, with any canonical form after a tab; may be given again")
      ->type_name("LABEL[,LABEL]=FILE");
  add_path(train, "--vectors", "FILE", "Pretrained word vectors, as GloVe or word2vec text", options.vectors);
  add_reading(train, options.reading);
  add_computing(train, arguments);
}

void add_train(CLI::App& app, Arguments& arguments) {
  CLI::App& train =
      add_command(app, Command::train, "train", "Train a model on labelled sentences", arguments);
  TrainOptions& options = arguments.train;
  add_learning(train, arguments);
  add_number(train, "--folds", "Without --dev, score a small corpus on N folds; 0 skips that (default: 4)",
             {0, TrainingRecipe::kMostFolds}, options.folds);
  add_path(train, "--dev", "FILE", "A corpus to choose the best model on (default: part of --train)",
           options.dev);
  add_path(train, "--out", "DIR", "The folder to save the model in", options.out)->required();
  add_number(train, "--window",
             "Stream the corpus, shuffling within N tokens; 0 never (default: by its size)", {0, kMaxCount},
             options.window);
  train.add_flag("--overwrite", options.overwrite, "Replace a model that the folder already holds");
  train.add_flag("--resume", options.resume, "Go on with the run whose checkpoint is in the folder");
  add_number(train, "--checkpoint-seconds", "The time between two checkpoints (default: 30)", {0, kMaxCount},
             options.checkpoint_seconds);
  add_path(train, "--tensorboard", "DIR", "A folder for TensorBoard's logs", options.tensorboard);
  train.add_flag("--profile", options.profile, "Print where the time of a step goes");
}

void add_crossval(CLI::App& app, Arguments& arguments) {
  CLI::App& crossval = add_command(app, Command::crossval, "crossval",
                                   "Score a corpus on folds, and find its doubtful labels", arguments);
  add_learning(crossval, arguments);
  add_number(crossval, "--folds", "The number of folds (default: 5)", {2, TrainingRecipe::kMostFolds},
             arguments.train.folds);
}

void add_distill(CLI::App& app, Arguments& arguments) {
  CLI::App& distill = add_command(app, Command::distill, "distill",
                                  "Train a small model to answer as a large one does", arguments);
  DistillOptions& options = arguments.distill;
  add_path(distill, "TEACHER", "", "The large model", arguments.model)->required();
  add_corpus(distill, "The labelled corpus, or its shards", options.train);
  const auto store_pool = [&options](const std::vector<std::string>& files) {
    if (std::ranges::count(files, "") > 0)
      throw UsageError("--unlabelled: expected a value, got an empty one");
    options.unlabelled.files.assign(files.begin(), files.end());
  };
  distill
      .add_option_function<std::vector<std::string>>("--unlabelled", store_pool,
                                                     "Lines or records for the teacher to label")
      ->type_name("FILE");
  add_path(distill, "--dev", "FILE", "A corpus to score both models on, and to calibrate the student",
           options.dev);
  add_path(distill, "--out", "DIR", "The folder to save the student in", options.out)->required();
  add_number(distill, "--variations", "The sentences to make up (default: fewer for a larger pool)",
             {0, kMaxCount}, options.variations);
  add_path(distill, "--config", "FILE.toml", "The recipe (default: what `plait recipe --student` prints)",
           options.config);
  add_number(distill, "--seed", "Replaces the recipe's seed", {0}, options.seed);
  add_number(distill, "--epochs", "Replaces the recipe's epochs", {1, kMaxCount}, options.epochs);
  distill.add_flag("--overwrite", options.overwrite, "Replace a model that the folder already holds");
  distill.add_flag("--resume", options.resume, "Go on with the run whose checkpoint is in the folder");
  add_number(distill, "--checkpoint-seconds", "The time between two checkpoints (default: 30)",
             {0, kMaxCount}, options.checkpoint_seconds);
  add_reading(distill, options.reading);
  add_computing(distill, arguments);
}

void add_eval(CLI::App& app, Arguments& arguments) {
  CLI::App& eval = add_command(app, Command::eval, "eval", "Score a model on labelled sentences", arguments);
  add_path(eval, "DIR", "", "The model", arguments.model)->required();
  add_path(eval, "FILE", "", "The corpus", arguments.file)->required();
  eval.add_flag("--mistakes", arguments.evaluate.mistakes, "List the wrong sentences");
  eval.add_flag("--confusions", arguments.evaluate.confusions, "List the commonest confusions");
  add_reading(eval, arguments.reading);
  add_computing(eval, arguments);
}

void add_predict(CLI::App& app, Arguments& arguments) {
  CLI::App& predict =
      add_command(app, Command::predict, "predict", "Tag lines of text, or the text of records", arguments);
  add_path(predict, "DIR", "", "The model", arguments.model)->required();
  add_path(predict, "FILE", "", "The lines or records (default, or -: standard input)", arguments.file);
  PredictOptions& options = arguments.predict;
  add_choice(predict, "--format", "How to read the input (default: by its extension, else lines)",
             corpus::text_format_names(),
             [&arguments](const std::string& name) { arguments.reading.format = name; });
  add_fields(predict, "The key or column of a record's text, as in text=body", arguments.reading);
  add_number(predict, "--top", "Rank only the N likeliest intents", {1, kMaxCount}, options.top);
  predict.add_flag("--columns", arguments.columns, "Print a token and its tag on each line")
      ->excludes("--json");
  predict.add_flag("--tokenized", options.tokenized, "Split at spaces and tabs alone");
  add_number(predict, "--n-best", "Also give the N likeliest taggings", {1, PredictOptions::kMostBest},
             options.n_best);
  predict.get_option("--n-best")->excludes("--columns");
  predict.add_flag("--probabilities", options.probabilities, "Also give that of every tag at every token")
      ->needs("--json");
  add_share(predict, "--intent-threshold", "Give no intent whose confidence is lower",
            options.intent_threshold);
  add_computing(predict, arguments);
}

void add_serve(CLI::App& app, Arguments& arguments) {
  CLI::App& serve = add_command(app, Command::serve, "serve", "Answer HTTP requests, Rasa's too", arguments);
  ServeOptions& options = arguments.serve;
  const auto store_models = [&options](const std::vector<std::string>& folders) {
    if (std::ranges::count(folders, "") > 0) throw UsageError("MODEL: expected a value, got an empty one");
    options.models.assign(folders.begin(), folders.end());
  };
  serve
      .add_option_function<std::vector<std::string>>("MODEL", store_models,
                                                     "Model folders; the first is the default")
      ->type_name("")
      ->required();
  add_text(serve, "--host", "ADDRESS", "Where to listen; any but loopback needs a token (default: 127.0.0.1)",
           [&options](const std::string& host) { options.host = host; });
  add_number(serve, "--port", "The port; 0 takes a free one (default: 5005)", {0, UINT16_MAX}, options.port);
  add_path(serve, "--token-file", "FILE", "Holds the token that requests must give (default: $PLAIT_TOKEN)",
           arguments.token_file);
  serve.add_flag("--no-token", options.no_token, "Let anyone who can reach the address ask")
      ->excludes("--token-file");
  serve
      .add_option("--allow-host", options.allowed_hosts,
                  "A name that a proxy on this machine forwards as Host")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_share(serve, "--intent-threshold", "Give no intent, or Rasa's nlu_fallback, if the confidence is lower",
            options.intent_threshold);
  add_number(serve, "--max-body-bytes", "The largest request (default: 1048576)", {1, kMaxCount},
             options.max_body_bytes);
  add_number(serve, "--max-connections", "The most open connections (default: 1000)", {1, kMaxCount},
             options.max_connections);
  add_number(serve, "--max-waiting", "The most requests in a queue (default: 1000)", {1, kMaxCount},
             options.max_waiting);
  add_number(serve, "--timeout-seconds", "For a request to arrive, to wait, or to be taken (default: 10)",
             {1, kMaxCount}, options.timeout_seconds);
  add_computing(serve, arguments);
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  CLI::App& inspect =
      add_command(app, Command::inspect, "inspect", "Describe a corpus or a model", arguments);
  add_path(inspect, "PATH", "", "A corpus or a model folder", arguments.file)->required();
  add_reading(inspect, arguments.reading);
}

void add_import(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, Command::import_model, "import",
                  "Make a model of a classifier that was fine-tuned with Transformers", arguments);
  add_text(command, "NAME", "", "Its name on the hub, or its folder", [&arguments](const std::string& name) {
    arguments.checkpoint = name;
  })->required();
  add_path(command, "--out", "DIR", "The folder to save the model in", arguments.out)->required();
  command.add_flag("--overwrite", arguments.overwrite, "Replace a model that the folder already holds");
}

void add_quantize(CLI::App& app, Arguments& arguments) {
  CLI::App& quantize = add_command(app, Command::quantize, "quantize",
                                   "Make a smaller model, which in int8 is also faster", arguments);
  add_path(quantize, "DIR", "", "The model", arguments.model)->required();
  add_path(quantize, "--out", "DIR", "The folder to save the new model in", arguments.out)->required();
  add_choice(quantize, "--to", "The format of its tables and weights (default: int8)",
             {"int8", "float16", "bfloat16"},
             [&arguments](const std::string& name) { arguments.quantize_to = number_format(name); });
  quantize.add_flag("--overwrite", arguments.overwrite, "Replace a model that the folder already holds");
  add_computing(quantize, arguments);
}

void add_export(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, Command::export_onnx, "export", "Write a model for another runtime", arguments);
  add_path(command, "DIR", "", "The model", arguments.model)->required();
  add_path(command, "--onnx", "FILE", "The ONNX file to write", arguments.out)->required();
  command.add_flag("--overwrite", arguments.overwrite, "Replace a file that is not an earlier export");
  add_computing(command, arguments);
}

void add_recipe(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("recipe", "Print the default recipe, to copy and change");
  const CLI::Option* encoder =
      command->add_flag("--encoder")->description("Print the one that `train --encoder` takes");
  const CLI::Option* student = command->add_flag("--student")
                                   ->description("Print the one that `distill` takes")
                                   ->excludes("--encoder");
  command->callback([encoder, student, &arguments] {
    arguments.message = encoder->count() > 0   ? encoder_recipe_text()
                        : student->count() > 0 ? student_recipe_text()
                                               : default_recipe_text();
  });
}

// A misspelt name explains more than the errors that follow from it.
void reject_unknown_names(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (extras.empty()) return;
  const std::string name = extras[0].substr(0, extras[0].find('='));
  io::Names known;
  if (app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    throw UsageError(io::unknown_name("command", name, known));
  }
  if (!name.starts_with('-') || !app.remaining().empty()) return;
  for (const CLI::Option* option : app.get_subcommands()[0]->get_options()) {
    if (option->nonpositional()) known.push_back(option->get_name());
  }
  throw UsageError(io::unknown_name("option", name, known));
}

}  // namespace

Arguments parse_arguments(int count, const char* const* values) {
  Arguments arguments;
  CLI::App app("Trains and runs taggers for language data.", "plait");
  app.set_version_flag("--version", std::string("plait ") + PLAIT_VERSION);
  app.require_subcommand(1);
  add_train(app, arguments);
  add_crossval(app, arguments);
  add_distill(app, arguments);
  add_eval(app, arguments);
  add_predict(app, arguments);
  add_serve(app, arguments);
  add_inspect(app, arguments);
  add_import(app, arguments);
  add_quantize(app, arguments);
  add_export(app, arguments);
  add_recipe(app, arguments);
  try {
    app.parse(count, values);
  } catch (const CLI::CallForVersion& version) {
    return {.message = std::string(version.what()) + '\n'};
  } catch (const CLI::CallForHelp&) {
    return {.message = app.help()};
  } catch (const CLI::ParseError& error) {
    reject_unknown_names(app);
    throw UsageError(count > 1 ? error.what()
                               : "expected a command: train, crossval, distill, eval, predict, serve, "
                                 "inspect, import, quantize, export or recipe");
  }
  for (const auto& [role, name] : arguments.reading.fields) {
    if (arguments.command == Command::predict && role != "text")
      throw UsageError("--fields: predict reads only text, got " + io::in_quotes(role));
  }
  if (arguments.command == Command::distill && !arguments.distill.train &&
      arguments.distill.unlabelled.empty())
    throw UsageError("distill needs --train, --unlabelled or both");
  return arguments;
}

}  // namespace plait::cli
