/* What a forwarder includes. bridge.c is linked into it. */
#pragma once
#include <stdint.h>

#define BRIDGE_WORDS 10
#define BRIDGE_EXPORT __attribute__((visibility("default")))

/* Has Python answer `name`, and waits. Any thread may call it. The first call of a process starts its server. */
uint64_t bridge_send(const char *name, const uint64_t arguments[BRIDGE_WORDS]);

/* The same, with up to BRIDGE_WORDS integers. Cast pointers to uintptr_t. */
#define bridge_call(name, ...) bridge_send(name, (const uint64_t[BRIDGE_WORDS]){__VA_ARGS__})

/* Exports a function of integers and pointers. Words past its own arguments hold anything, as do the upper halves
   of 32-bit ones. */
#define BRIDGE_FORWARD(name)                                                                                  \
    BRIDGE_EXPORT uint64_t name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,       \
                                uint64_t g, uint64_t h, uint64_t i, uint64_t j) {                             \
        return bridge_call(#name, a, b, c, d, e, f, g, h, i, j);                                              \
    }
