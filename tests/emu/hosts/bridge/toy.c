#include "bridge.h"

BRIDGE_FORWARD(toy_sum)
BRIDGE_FORWARD(toy_upper)
BRIDGE_FORWARD(toy_apply)
BRIDGE_FORWARD(toy_page)
BRIDGE_FORWARD(toy_peek)
BRIDGE_FORWARD(toy_meet)
BRIDGE_FORWARD(toy_server)
BRIDGE_FORWARD(toy_hang)
BRIDGE_FORWARD(toy_bug)
