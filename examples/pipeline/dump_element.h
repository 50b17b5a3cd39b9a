/* dump_element.h - the elements of a dump. Each is made from the one that it hangs under.

    trash/simulate                             element_trash.c   the bodies; dump_cache.c reads its pack
      trash/rigid, trash/shreds, trash/plant   dump_element.c    point instancers
      trash/soft, trash/character              likewise          meshes
      trash/hero_NAME                          likewise          a hero, as one or the other
      fire/simulate                            element_burn.c    the gas that the shreds feed
    trash/rig_NAME                             dump_element.c    a hero's rig */

#ifndef DUMP_ELEMENT_H_INCLUDED
#define DUMP_ELEMENT_H_INCLUDED

#include "dump.h"
#include "element.h"

/* Adds all that the shot asks for. */
fx_status dump_elements(world *world, const camera *camera, element_list *list, fx_error *error);

/* Each sets its element, which must then be destroyed whatever it returns. */
fx_status element_trash(world *world, const camera *camera, element **made, fx_error *error);
fx_status element_burn(world *world, const camera *camera, const element *trash, element **made,
                       fx_error *error);

#endif
