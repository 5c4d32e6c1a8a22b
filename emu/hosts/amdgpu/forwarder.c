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

enum { COMPUTE_FAMILY = 1, COMPUTE_BIND_POINT = 1, COMPUTE_STAGE = 0x20, INCOMPATIBLE_DRIVER = -9 };

static void *radv;
static Lookup *radv_device_function;
static Call *radv_create_pool, *radv_create_pipelines, *radv_set_name, *radv_bind_pipeline, *radv_bind_shaders;
static Call *radv_create_module, *radv_dispatch_base;

static void *with_hook(Lookup *lookup, void *owner, const char *name);

static void *device_function(void *device, const char *name) { return with_hook(radv_device_function, device, name); }

/* On the graphics family, RADV would copy and clear images by drawing. */
static int create_pool(uint64_t device, const CommandPoolInfo *info, uint64_t allocator, uint64_t pool) {
    CommandPoolInfo compute = *info;
    if (!compute.family) compute.family = COMPUTE_FAMILY;
    return radv_create_pool(device, WORD(&compute), allocator, pool, 0, 0, 0);
}

static int create_module(uint64_t device, uint64_t info, uint64_t allocator, uint64_t module) {
    int result = radv_create_module(device, info, allocator, module, 0, 0, 0);
    bridge_call("create_module", module);
    return result;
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
    if (instance) radv_dispatch_base = lookup(instance, "vkCmdDispatchBase");
    return with_hook(lookup, instance, name);
}
