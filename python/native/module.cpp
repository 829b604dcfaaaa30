#include <exception>
#include <new>

#include "plait/core/error.h"
#include "plait/core/interrupt.h"
#include "plait/core/memory.h"
#include "python/native/define.h"
#include "python/native/distributed.h"
#include "python/native/pretrained.h"
#include "python/native/server.h"
#include "python/native/subwords.h"

namespace plait::python {
namespace {

// A message may quote bytes of a file that are not UTF-8.
void raise(PyObject* type, const std::string& message) { PyErr_SetObject(type, to_python(message).ptr()); }

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const TypeError& error) {
    raise(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    raise(PyExc_IndexError, error.what());
  } catch (const FileError& error) {
    raise(PyExc_OSError, error.what());
  } catch (const Error& error) {
    raise(PyExc_ValueError, error.what());
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error.what());
  } catch (const std::bad_alloc&) {
    raise(PyExc_MemoryError, "not enough memory");
  }
}

void define_core(nb::module_& module) {
  module.doc() = "The compiled part of plait. The package's other modules give its public names.";
  module.attr("version") = PLAIT_VERSION;
  nb::register_exception_translator(translate);
  set_interrupt_check(poll_signals);
  // A daemon thread's objects count as leaks, so only `python -X dev` reports them.
  nb::set_leak_warnings(nb::cast<bool>(imported("sys", "flags").attr("dev_mode")));

  const Scope core(module);
  define_tensor(core);
  define_ragged(core);
  const Scope ops = core.submodule("ops", "The operations.");
  define_array_operations(ops, Scope(nb::type<Tensor>()));
  define_model_operations(ops);
  define_random(core.submodule("random", "Random values."));
  define_sparse(core.submodule("sparse", "Sparse matrices."), ops);
  define_sampling(core.submodule("sampling", "Candidate samplers and their losses."));
  define_transforms(core.submodule("transforms", "The transforms, over flat lists of tensors."));
  const Scope layers = core.submodule("nn", "Variables and the built-in layers.");
  define_nn(layers);
  define_optim(core.submodule("optim", "Optimizers and schedules."));
  define_data(core.submodule("data", "Files and minibatches."));
  define_distributed(core.submodule("distributed", "Ranks and collectives."));
  define_subwords(core.submodule("subwords", "The tokenizers of pretrained encoders."));
  define_pretrained(core.submodule("pretrained", "Pretrained encoders."), layers);
  define_tagger(core.submodule("tagger", "Training and using a tagger."));
  define_server(core.submodule("server", "The HTTP server."));
  define_text(core.submodule("text", "The tagger's parts, for a model of one's own."));
}

}  // namespace
}  // namespace plait::python

NB_MODULE(_core, module) { plait::python::define_core(module); }
