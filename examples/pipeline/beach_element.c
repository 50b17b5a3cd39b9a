#include "beach_element.h"

fx_status beach_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    (void)camera;
    (void)list;
    return shot_fail(error, &world->shot->settings->head, "preset", "the beach has no elements yet");
}
