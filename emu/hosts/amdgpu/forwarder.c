/* Preloaded into the program. Below RADV it is a DRM node, and above RADV it is the Vulkan driver that icd.json names.
   It includes no header of libdrm or Vulkan, so that building it needs none. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bridge.h"

#define RADV "libvulkan_radeon.so"
#define WORD(pointer) ((uintptr_t)(pointer))
#define LIBDRM(name) ((__typeof__(name) *)dlsym(dlopen("libdrm.so.2", RTLD_LAZY), #name))

/* The node */

enum { DESCRIPTION_BYTES = 256 };

static struct stat node; /* the file that holds the card's memory, once RADV has asked for it */

static int is_node(int file) {
    struct stat status;
    return node.st_ino && !fstat(file, &status) && status.st_ino == node.st_ino && status.st_dev == node.st_dev;
}

/* A drmDevice and all that it points to, in one block as drmFreeDevice expects. */
static void *described(void) {
    void *description = calloc(1, DESCRIPTION_BYTES);
    fstat(bridge_call("describe", WORD(description)), &node);
    return description;
}

BRIDGE_EXPORT int drmGetDevices2(uint32_t flags, void **devices, int room) {
    Dl_info caller;
    if (!dladdr(__builtin_return_address(0), &caller) || !strstr(caller.dli_fname, RADV))
        return LIBDRM(drmGetDevices2)(flags, devices, room);
    if (devices && room > 0) devices[0] = described();
    return 1;
}

BRIDGE_EXPORT int drmGetDevice2(int file, uint32_t flags, void **device) {
    if (!is_node(file)) return LIBDRM(drmGetDevice2)(file, flags, device);
    *device = described();
    return 0;
}

/* libdrm tells cards apart by this name, and would take one that has none for any other. */
BRIDGE_EXPORT char *drmGetPrimaryDeviceNameFromFd(int file) {
    return is_node(file) ? strdup("rdnasim") : LIBDRM(drmGetPrimaryDeviceNameFromFd)(file);
}

BRIDGE_EXPORT int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!is_node(file)) {
        int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return next(file, request, argument);
    }
    int error = bridge_call("ioctl", (uint32_t)request, WORD(argument));
    if (error) errno = error;
    return error ? -1 : 0;
}

/* The driver */

typedef void *Lookup(void *owner, const char *name);
typedef int Call(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
typedef struct { int type; const void *next; uint32_t flags, family; } CommandPoolInfo;
typedef struct { uint64_t image; uint32_t colour[4], range[5]; } Clear;

enum { COMPUTE_FAMILY = 1, COMPUTE_BIND_POINT = 1, COMPUTE_STAGE = 0x20, INCOMPATIBLE_DRIVER = -9 };
enum { GENERAL_LAYOUT = 1, ALL_COMMANDS = 0x10000, ALL_ACCESS = 0x18000 };
enum { MEMORY_BARRIER = 1000314000, DEPENDENCY_INFO = 1000314003 };

static void *radv;
static Lookup *radv_device_function;
static Call *radv_create_pool, *radv_create_pipelines, *radv_set_name, *radv_bind_pipeline, *radv_bind_shaders;
static Call *radv_begin_pass, *radv_begin_pass2, *radv_begin_rendering, *radv_dispatch_base, *radv_clear, *radv_barrier;

static void *with_hook(Lookup *lookup, void *owner, const char *name);

static void *device_function(void *device, const char *name) { return with_hook(radv_device_function, device, name); }

/* On the graphics family, RADV would copy and clear images by drawing. */
static int create_pool(uint64_t device, const CommandPoolInfo *info, uint64_t allocator, uint64_t pool) {
    CommandPoolInfo compute = *info;
    if (!compute.family) compute.family = COMPUTE_FAMILY;
    return radv_create_pool(device, WORD(&compute), allocator, pool, 0, 0, 0);
}

/* Hooks that create an object, and have its description noted. */
#define CREATING(name, note, description)                                                    \
    static Call *radv_##name;                                                                \
    static int name(uint64_t device, uint64_t info, uint64_t allocator, uint64_t *handle) { \
        int result = radv_##name(device, description, allocator, WORD(handle), 0, 0, 0);     \
        if (!result) bridge_call(note, info, *handle);                                       \
        return result;                                                                       \
    }
#define WITHOUT_CLEARS(info) (bridge_call("without_clears", info, WORD((uint64_t[ROOM_BYTES / 8]){0})) ?: info)

CREATING(create_module, "create_module", info)
CREATING(create_image, "create_image", info)
CREATING(create_view, "create_view", info)
CREATING(create_framebuffer, "create_framebuffer", info)
CREATING(create_pass, "create_pass", WITHOUT_CLEARS(info))
CREATING(create_pass2, "create_pass", WITHOUT_CLEARS(info))

static void wait_for_all(uint64_t commands) {
    struct { int type; const void *next; uint64_t stages, access, later_stages, later_access; } all = {
        MEMORY_BARRIER, NULL, ALL_COMMANDS, ALL_ACCESS, ALL_COMMANDS, ALL_ACCESS};
    struct { int type; const void *next; uint32_t flags, count; void *barriers; uint64_t others[4]; } info = {
        DEPENDENCY_INFO, .count = 1, .barriers = &all};
    radv_barrier(commands, WORD(&info), 0, 0, 0, 0, 0);
}

/* The clears that passes.py has taken out of a render pass. The program's barriers name the wrong stage for them. */
static void clear(uint64_t commands, const char *call, uint64_t info) {
    Clear clears[ROOM_BYTES / sizeof(Clear)];
    int count = bridge_call(call, info, WORD(clears));
    for (Clear *each = clears; each < clears + count; each++) {
        wait_for_all(commands);
        radv_clear(commands, each->image, GENERAL_LAYOUT, WORD(each->colour), 1, WORD(each->range), 0);
        wait_for_all(commands);
    }
}

static void begin_pass(uint64_t commands, uint64_t info, uint64_t contents) {
    clear(commands, "begin_pass", info);
    radv_begin_pass(commands, info, contents, 0, 0, 0, 0);
}

static void begin_pass2(uint64_t commands, uint64_t info, uint64_t subpass) {
    clear(commands, "begin_pass", info);
    radv_begin_pass2(commands, info, subpass, 0, 0, 0, 0);
}

static void begin_rendering(uint64_t commands, uint64_t info) {
    clear(commands, "begin_rendering", info);
    radv_begin_rendering(commands, WITHOUT_CLEARS(info), 0, 0, 0, 0, 0);
}

static int create_pipelines(uint64_t device, uint64_t cache, uint32_t count, uint64_t infos, uint64_t allocator,
                            uint64_t pipelines) {
    int result = radv_create_pipelines(device, cache, count, infos, allocator, pipelines, 0);
    bridge_call("create_pipelines", count, infos, pipelines);
    return result;
}

static int set_name(uint64_t device, uint64_t info) {
    bridge_call("set_name", info);
    return radv_set_name(device, info, 0, 0, 0, 0, 0);
}

/* A dispatch of no workgroups, whose origin tells the command processor whose shader is bound. */
static void mark(uint64_t commands, uint64_t handle) {
    radv_dispatch_base(commands, (uint32_t)handle, handle >> 32, MARKER, 0, 0, 0);
}

static void bind_pipeline(uint64_t commands, int point, uint64_t pipeline) {
    radv_bind_pipeline(commands, point, pipeline, 0, 0, 0, 0);
    if (point == COMPUTE_BIND_POINT) mark(commands, pipeline);
}

static void bind_shaders(uint64_t commands, uint32_t count, const int *stages, const uint64_t *shaders) {
    radv_bind_shaders(commands, count, WORD(stages), WORD(shaders), 0, 0, 0);
    for (uint32_t n = 0; shaders && n < count; n++)
        if (stages[n] == COMPUTE_STAGE && shaders[n]) mark(commands, shaders[n]);
}

static const struct { const char *name; void *hook, *original; } HOOKS[] = {
    {"vkGetDeviceProcAddr", device_function, &radv_device_function},
    {"vkCreateCommandPool", create_pool, &radv_create_pool},
    {"vkCreateShaderModule", create_module, &radv_create_module},
    {"vkCreateImage", create_image, &radv_create_image},
    {"vkCreateImageView", create_view, &radv_create_view},
    {"vkCreateFramebuffer", create_framebuffer, &radv_create_framebuffer},
    {"vkCreateRenderPass", create_pass, &radv_create_pass},
    {"vkCreateRenderPass2", create_pass2, &radv_create_pass2},
    {"vkCreateRenderPass2KHR", create_pass2, &radv_create_pass2},
    {"vkCmdBeginRenderPass", begin_pass, &radv_begin_pass},
    {"vkCmdBeginRenderPass2", begin_pass2, &radv_begin_pass2},
    {"vkCmdBeginRenderPass2KHR", begin_pass2, &radv_begin_pass2},
    {"vkCmdBeginRendering", begin_rendering, &radv_begin_rendering},
    {"vkCmdBeginRenderingKHR", begin_rendering, &radv_begin_rendering},
    {"vkCreateComputePipelines", create_pipelines, &radv_create_pipelines},
    {"vkSetDebugUtilsObjectNameEXT", set_name, &radv_set_name},
    {"vkCmdBindPipeline", bind_pipeline, &radv_bind_pipeline},
    {"vkCmdBindShadersEXT", bind_shaders, &radv_bind_shaders},
};

static void *with_hook(Lookup *lookup, void *owner, const char *name) {
    void *original = lookup(owner, name);
    for (size_t n = 0; original && n < sizeof HOOKS / sizeof *HOOKS; n++)
        if (!strcmp(name, HOOKS[n].name)) {
            *(void **)HOOKS[n].original = original;
            return HOOKS[n].hook;
        }
    return original;
}

BRIDGE_EXPORT int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (!(radv = dlopen(RADV, RTLD_LAZY))) {
        fprintf(stderr, "rdnasim: Vulkan needs Mesa's RADV, from mesa-vulkan-drivers: %s\n", dlerror());
        return INCOMPATIBLE_DRIVER;
    }
    return ((int (*)(uint32_t *))dlsym(radv, __func__))(version);
}

BRIDGE_EXPORT void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) {
    return ((Lookup *)dlsym(radv, __func__))(instance, name);
}

BRIDGE_EXPORT void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    if (!strcmp(name, "vk_icdNegotiateLoaderICDInterfaceVersion")) return vk_icdNegotiateLoaderICDInterfaceVersion;
    Lookup *lookup = dlsym(radv, __func__);
    if (instance) {
        radv_dispatch_base = lookup(instance, "vkCmdDispatchBaseKHR");
        radv_clear = lookup(instance, "vkCmdClearColorImage");
        radv_barrier = lookup(instance, "vkCmdPipelineBarrier2KHR");
    }
    return with_hook(lookup, instance, name);
}
