/* Runs LLVM's disassembler in a child process, because some invalid instructions crash it, and an
 * unsupported target makes it exit. The child writes its results to shared memory. */
#include "disassembler.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t MAX_TEXT_SIZE = 256;
constexpr unsigned MAX_CRASH_COUNT = 16;
constexpr unsigned TIMEOUT_SECONDS = 60;

enum child_stage : uint8_t { LOADING_LIBRARY, CREATING_CONTEXT, DISASSEMBLING };

struct shared_results {
    enum child_stage stage;
    size_t item_count; /* the number of completed items */
    size_t text_size;
    char texts[]; /* one string per completed item; empty if it was not decoded */
};

struct llvm {
    void *(*create_context)(const char *triple, const char *cpu, const char *features, void *info,
                            int tag_type, void *operand_callback, void *symbol_callback);
    size_t (*disassemble)(void *context, const uint8_t *bytes, uint64_t size, uint64_t address,
                          char *text, size_t text_size);
    void (*dispose_context)(void *context);
};

static bool load_llvm(const char *path, struct llvm *llvm)
{
    static const char library_names[][20] = {"libLLVM.so.22.1", "libLLVM.so.21.1",
                                             "libLLVM.so.20.1", "libLLVM.so.19.1"};
    static const char initializer_names[][36] = {"LLVMInitializeAMDGPUTargetInfo",
                                                 "LLVMInitializeAMDGPUTargetMC",
                                                 "LLVMInitializeAMDGPUDisassembler"};
    void *library = path ? dlopen(path, RTLD_LAZY) : nullptr;
    for (size_t i = 0; !path && !library && i < PM4K_COUNT(library_names); i++)
        library = dlopen(library_names[i], RTLD_LAZY);
    if (!library)
        return false;
    for (size_t i = 0; i < PM4K_COUNT(initializer_names); i++) {
        void (*initialize)(void) = dlsym(library, initializer_names[i]);
        if (!initialize)
            return false;
        initialize();
    }
    *llvm =
        (struct llvm){dlsym(library, "LLVMCreateDisasmCPUFeatures"),
                      dlsym(library, "LLVMDisasmInstruction"), dlsym(library, "LLVMDisasmDispose")};
    return llvm->create_context && llvm->disassemble && llvm->dispose_context;
}

/* For a generation, selects the target that has the most instructions. */
static const char *get_target_name(const struct pm4k_chip *chip)
{
    static const char generation_targets[PM4K_GENERATION_COUNT][8] = {
        [PM4K_GFX8] = "gfx803",     [PM4K_GFX9] = "gfx950",   [PM4K_GFX10] = "gfx1011",
        [PM4K_GFX10_3] = "gfx1030", [PM4K_GFX11] = "gfx1150", [PM4K_GFX11_5] = "gfx1150",
        [PM4K_GFX12] = "gfx1200"};
    const bool is_target =
        strncmp(chip->name, "gfx", 3) == 0 && strlen(chip->name) >= 6 && !strchr(chip->name, '.');
    return is_target ? chip->name : generation_targets[chip->generation];
}

/* Keeps a crash of the child from reaching the terminal, a core file or the parent's handlers. */
static void isolate_child(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGALRM};
    for (size_t i = 0; i < PM4K_COUNT(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    const int null_device = open("/dev/null", O_WRONLY);
    if (null_device >= 0) {
        dup2(null_device, STDOUT_FILENO);
        dup2(null_device, STDERR_FILENO);
        close(null_device);
    }
    alarm(TIMEOUT_SECONDS);
}

static void append_text(struct shared_results *results, const char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    memcpy(results->texts + results->text_size, text, length);
    results->texts[results->text_size + length] = '\0';
    results->text_size += length + 1;
    results->item_count++;
}

static void run_child(const char *library, const struct disassembly_item *items, size_t count,
                      struct shared_results *results)
{
    struct llvm llvm;
    void *context = nullptr;
    isolate_child();
    if (!load_llvm(library, &llvm))
        return;
    while (results->item_count < count) {
        const struct disassembly_item *item = &items[results->item_count];
        if (!context || item->chip != item[-1].chip || item->is_wave64 != item[-1].is_wave64) {
            results->stage = CREATING_CONTEXT;
            if (context)
                llvm.dispose_context(context);
            context = llvm.create_context("amdgcn-mesa-mesa3d", get_target_name(item->chip),
                                          item->is_wave64 ? "+wavefrontsize64" : "", nullptr, 0,
                                          nullptr, nullptr);
            if (!context)
                return;
            results->stage = DISASSEMBLING;
        }
        char text[MAX_TEXT_SIZE];
        if (!llvm.disassemble(context, item->bytes, item->size, 0, text, sizeof text))
            text[0] = '\0';
        append_text(results, text + strspn(text, " \t"));
    }
}

static enum pm4k_status run_children(const char *library, const struct disassembly_item *items,
                                     size_t count, struct shared_results *results,
                                     struct pm4k_error *error)
{
    for (unsigned crash_count = 0; results->item_count < count && crash_count < MAX_CRASH_COUNT;
         crash_count++) {
        results->stage = LOADING_LIBRARY;
        const pid_t child = fork();
        if (child < 0)
            return pm4k_fail_with_errno(error, errno, "cannot start the disassembler process");
        if (child == 0) {
            run_child(library, items, count, results);
            _exit(0);
        }
        while (waitpid(child, nullptr, 0) < 0 && errno == EINTR)
            continue;
        if (results->stage == LOADING_LIBRARY)
            return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                             "cannot load %s; install the package libllvm22",
                             library ? library : "libLLVM 19 or later");
        if (results->stage == CREATING_CONTEXT)
            return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                             "this libLLVM cannot disassemble %s; install the package libllvm22",
                             get_target_name(items[results->item_count].chip));
        if (results->item_count < count)
            append_text(results, ""); /* skips the instruction that crashed LLVM */
    }
    return PM4K_OK;
}

static enum pm4k_status copy_texts(const struct shared_results *results,
                                   struct disassembly_item *items, char **text_pool,
                                   struct pm4k_error *error)
{
    *text_pool = malloc(results->text_size + 1);
    if (!*text_pool)
        return pm4k_fail_memory(error);
    const char *text = memcpy(*text_pool, results->texts, results->text_size);
    for (size_t i = 0; i < results->item_count; i++, text += strlen(text) + 1)
        items[i].text = *text ? text : nullptr;
    return PM4K_OK;
}

enum pm4k_status pm4k_disassemble(const char *library, struct disassembly_item *items, size_t count,
                                  char **text_pool, struct pm4k_error *error)
{
    *text_pool = nullptr;
    const size_t size = sizeof(struct shared_results) + count * MAX_TEXT_SIZE;
    struct shared_results *results = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (results == MAP_FAILED)
        return pm4k_fail_memory(error);
    enum pm4k_status status = run_children(library, items, count, results, error);
    if (status == PM4K_OK)
        status = copy_texts(results, items, text_pool, error);
    munmap(results, size);
    return status;
}
