/* model.h - one mesh with its colours, for things of which a shot makes copies: metres, y up, about its own origin. */

#ifndef MODEL_H_INCLUDED
#define MODEL_H_INCLUDED

#include "../preview/preview_scene.h"
#include "assets.h"

/* The mesh's groups index the materials, which are in the pool. Destroy the mesh even if making it fails. */
typedef struct model {
    fx_mesh *mesh;
    io_material *materials;
    size_t material_count;
} model;

/* From a file's axes and units to metres with y up, with no shift. */
fx_affine model_space(const assets *assets, const asset *asset);
/* The box round a pick as its animation begins, through such a transform. */
fx_status model_measure(const pick *pick, const fx_affine *space, fx_bounds *box, fx_error *error);
float model_longest_side(fx_bounds box);
/* `space`, and then a move of `point` to the origin and a change of size. */
fx_affine model_fit(const fx_affine *space, fx_vec3 point, float scale);

/* A pick as its animation begins, with its uvs, and with its normals if all of its parts have them. */
fx_status model_of_pick(const pick *pick, const fx_affine *space, model *made, fx_error *error);
/* A prism along y, whose flat sides and ends lie at these distances; with four sides, a box. It is grey. */
fx_status model_prism(uint32_t sides, fx_vec3 half_size, model *made, fx_error *error);
/* A copy with a "colour" on its vertices. `colour` replaces that of its first material, unless it is NULL. */
fx_status model_painted(const model *from, const fx_vec3 *colour, model *made, fx_error *error);

fx_bounds model_bounds(const model *model);
preview_mesh model_shown(const model *model);

/* Copies all but positions and normals to a place in a larger mesh, as far as that has room for them. */
void model_paste(const model *from, fx_mesh *to, size_t first_vertex, size_t first_triangle,
                 uint32_t first_group);

#endif
