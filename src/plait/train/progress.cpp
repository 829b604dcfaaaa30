#include "plait/train/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait {
namespace {

void write(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

std::string scores(const Tally& tally) {
  return formatted("loss {:.4f}, error {:.2f}%", tally.loss(), 100 * tally.error());
}

std::string speed(const Tally& tally) {
  return formatted("{} tokens/s", io::with_commas(static_cast<int64_t>(tally.tokens_per_second())));
}

std::string summary(const Epoch& epoch) {
  return formatted("epoch {}/{}: {}, {}, {}", epoch.number, epoch.of, scores(epoch.tally),
                   io::counted(epoch.tally.tokens, "token"), speed(epoch.tally));
}

// The share of a run that is done, and the time that the rest will take at the speed of `run`.
struct Outlook {
  Outlook(const Epoch& epoch, const Tally& run) {
    const double epochs_done =
        static_cast<double>(epoch.number - 1) + std::min(1.0, rate(epoch.tally.tokens, epoch.planned_tokens));
    const double tokens_left =
        (static_cast<double>(epoch.of) - epochs_done) * static_cast<double>(epoch.planned_tokens);
    done = rate(epochs_done, epoch.of);
    seconds_left = rate(tokens_left * run.seconds, run.tokens);
  }

  double done;
  double seconds_left;
};

class LineProgress final : public Progress {
 public:
  explicit LineProgress(std::FILE* stream) : stream_(stream) {}

  void note(std::string_view line) override { write(stream_, io::printable(line) + '\n'); }

  void minibatch_done(const Epoch& epoch, const Tally& minibatch) override {
    unreported_ += minibatch;
    if ((run_ += minibatch).seconds >= next_outlook_) {
      next_outlook_ = run_.seconds + std::max(kSecondsPerOutlook, run_.seconds / 10);
      const auto [done, seconds_left] = Outlook(epoch, run_);
      note(outlook_line(done, seconds_left));
    }
    const int64_t last = epoch.tally.minibatches;
    if (last % kPeriod != 0 && (epoch.number > 1 || last > kFirstFew)) return;
    note(formatted("  minibatches {}-{}: {}, {}", last - unreported_.minibatches + 1, last,
                   scores(unreported_), io::counted(unreported_.tokens, "token")));
    unreported_ = {};
  }

  void epoch_done(const Epoch& epoch) override {
    unreported_ = {};
    if (epoch.milestone) note(summary(epoch));
  }

 private:
  static constexpr int64_t kFirstFew = 10;
  static constexpr int64_t kPeriod = 100;
  static constexpr double kSecondsPerOutlook = 10;

  std::FILE* stream_;
  Tally unreported_;
  Tally run_;
  double next_outlook_ = kSecondsPerOutlook;
};

class BarProgress final : public Progress {
 public:
  explicit BarProgress(std::FILE* stream) : stream_(stream) {}
  BarProgress(const BarProgress&) = delete;
  BarProgress& operator=(const BarProgress&) = delete;
  ~BarProgress() override { write(stream_, kEraseLine); }

  void note(std::string_view line) override {
    write(stream_, formatted("{}{}\n", kEraseLine, io::printable(line)));
  }

  void minibatch_done(const Epoch& epoch, const Tally& minibatch) override {
    run_ += minibatch;
    if (run_.seconds < next_drawing_) return;
    next_drawing_ = run_.seconds + kSecondsPerDrawing;
    const auto [done, seconds_left] = Outlook(epoch, run_);
    const std::string line =
        formatted("[{:<{}}] {:3.0f}% {}, {}, {}", std::string(static_cast<size_t>(done * kCells), '='),
                  kCells, 100 * done, time_left(seconds_left), scores(epoch.tally), speed(run_));
    // A line that wraps could not be redrawn.
    write(stream_, formatted("{}{}", kEraseLine, line.substr(0, columns() - 1)));
  }

  void epoch_done(const Epoch& epoch) override {
    if (!epoch.milestone) return;
    note(summary(epoch));
    next_drawing_ = 0;
  }

 private:
  static constexpr std::string_view kEraseLine = "\r\x1b[K";
  static constexpr double kSecondsPerDrawing = 0.1;
  static constexpr int kCells = 16;

  size_t columns() const {
    winsize size{};
    return ::ioctl(::fileno(stream_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  }

  std::FILE* stream_;
  Tally run_;
  double next_drawing_ = 0;
};

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  minibatches += other.minibatches;
  tokens += other.tokens;
  scored += other.scored;
  wrong += other.wrong;
  summed_loss += other.summed_loss;
  seconds += other.seconds;
  untimed_tokens += other.untimed_tokens;
  learning_rate = other.learning_rate;
  return *this;
}

std::string time_left(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return formatted("{}:{:02} left", whole / 60, whole % 60);
}

std::string outlook_line(double share_done, double seconds_left) {
  return formatted("  {:.0f}% done, {}", 100 * share_done, time_left(seconds_left));
}

std::unique_ptr<Progress> line_progress(std::FILE* stream) { return std::make_unique<LineProgress>(stream); }

std::unique_ptr<Progress> bar_progress(std::FILE* stream) { return std::make_unique<BarProgress>(stream); }

std::unique_ptr<Progress> progress_for(std::FILE* stream) {
  const char* terminal = std::getenv("TERM");
  const bool dumb = terminal != nullptr && std::string_view(terminal) == "dumb";
  return ::isatty(::fileno(stream)) != 0 && !dumb ? bar_progress(stream) : line_progress(stream);
}

}  // namespace plait
