/* plait's C interface: load a trained tagger, tag sentences, free the results.
 *
 * All text is UTF-8 and ends in a zero byte. Any number of threads may share a tagger.
 *
 * A function that can fail returns NULL or false when it does. If `error` is not NULL, `*error` is then a
 * message, which the caller gives to plait_free_text; after a success it is NULL. */

#ifndef PLAIT_H
#define PLAIT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_tagger plait_tagger;

/* The options of `plait predict`. Zeros are the defaults. */
typedef struct plait_options {
  double intent_threshold; /* an intent with less confidence counts as none */
  int n_best;              /* adds so many taggings to the JSON */
  bool probabilities;      /* adds that of each tag at each token to the JSON */
  bool tokenized;          /* splits at spaces and tabs alone */
} plait_options;

typedef struct plait_span {
  const char* label;
  const char* text;
  size_t start; /* in code points of the sentence */
  size_t end;
  size_t byte_start; /* the same places, in bytes */
  size_t byte_end;
  double confidence;
} plait_span;

/* What a span stands for. */
typedef struct plait_meaning {
  const char* value; /* its canonical form, or else its text */
  const char* role;  /* NULL if it has none */
  double role_confidence;
  const char* group; /* the same */
  double group_confidence;
} plait_meaning;

typedef struct plait_intent {
  const char* label;
  double confidence;
} plait_intent;

/* It owns all that it points to, and may outlive the sentence and the tagger. Only the library makes one, so
 * a later release may add fields at the end. */
typedef struct plait_prediction {
  const char* const* tokens; /* as they were typed */
  const char* const* tags;   /* one for each token; NULL if the model tags no tokens */
  size_t token_count;
  const plait_span* spans;
  size_t span_count;
  const plait_intent* intents; /* the likeliest first */
  size_t intent_count;
  const plait_intent* intent;    /* the first of them if it reaches the threshold, or else NULL */
  const plait_meaning* meanings; /* one for each span */
} plait_prediction;

/* As in "0.1.0". It is not to be freed. */
const char* plait_version(void);

/* The threads that one call may use, its own included, for the whole process. 0 is the default: all cores. */
bool plait_set_thread_count(int count, char** error);

/* Reads a model folder. `device` is "cpu" or "cuda", and NULL means "cpu". */
plait_tagger* plait_load(const char* folder, const char* device, char** error);

/* `options` may be NULL. */
plait_prediction* plait_predict(const plait_tagger* tagger, const char* sentence,
                                const plait_options* options, char** error);

/* Tags `count` sentences together, which is faster, and writes a prediction for each to `predictions`. Each
 * is freed by itself. A failure writes none. */
bool plait_predict_many(const plait_tagger* tagger, const char* const* sentences, size_t count,
                        const plait_options* options, plait_prediction** predictions, char** error);

/* The line that `plait predict --json` prints, without its newline. Give it to plait_free_text. */
char* plait_to_json(const plait_prediction* prediction, char** error);

/* These accept NULL. */
void plait_free_tagger(plait_tagger* tagger);
void plait_free_prediction(plait_prediction* prediction);
void plait_free_text(char* text);

#ifdef __cplusplus
}
#endif

#endif
