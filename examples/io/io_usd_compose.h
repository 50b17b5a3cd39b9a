/* io_usd_compose.h - composes a stage into a tree of prims. A private part of io_usd.h. */

#ifndef IO_USD_COMPOSE_H_INCLUDED
#define IO_USD_COMPOSE_H_INCLUDED

#include "io_usd_clips.h"

/* Only prims that are active, defined and not abstract are kept, as in OpenUSD's default traversal; but see
   usdi_prototype_at. */
typedef struct usdi_prim {
    const char *path, *type;
    const usdi_opinion *opinions; /* strongest first */
    size_t opinion_count;
    struct usdi_prim *parent, *children, *sibling;
    struct usdi_xform *xform; /* made when it is first needed */
    usdi_clip_set *clip_sets; /* for its children: its own and its ancestors' */
    const usdi_tap *taps;
    bool is_undefined; /* an over or a class, kept for the prototypes below it */
    bool is_stowed;    /* it is one of those, or lies below one */
} usdi_prim;

USDI_NO_RETURN IO_PRINTF(4, 5) static void usdi_prim_fail(usdi_stage *stage, const usdi_prim *prim,
                                                          fx_status status, const char *format, ...) {
    char cause[256];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    usdi_fail(&stage->store, status, "%s: %.160s: %s", stage->store.file, prim->path, cause);
}

static const usdi_value *usdi_prim_field(const usdi_prim *prim, const char *name) {
    const usdi_value *value = NULL;
    for (size_t i = 0; i < prim->opinion_count && !value; i++) {
        value = usdi_field_value(prim->opinions[i].spec->fields, name);
    }
    return value;
}

/* The prim that a prim's or a property's path names, or NULL. */
static usdi_prim *usdi_prim_at(usdi_stage *stage, const char *path) {
    const char *prim_path = usdi_text(&stage->store.scratch, path, strcspn(path, "."));
    return (usdi_prim *)usdi_find(&stage->store, &stage->root, prim_path);
}

/* ---- One prim ---- */

static void usdi_gather_opinions(usdi_stage *stage, usdi_prim *prim, const usdi_node *root) {
    size_t count = 0;
    for (const usdi_node *node = root; node; node = node->weaker) count += node->opinion_count;
    usdi_opinion *opinions = USDI_NEW(&stage->store.composed, usdi_opinion, count);
    prim->opinions = opinions;
    prim->type = "";
    for (const usdi_node *node = root; node; node = node->weaker) {
        for (size_t i = 0; i < node->opinion_count; i++) {
            opinions[prim->opinion_count++] = node->opinions[i];
            if (!*prim->type) prim->type = node->opinions[i].spec->type;
        }
    }
}

/* The strongest def or class decides, but to inherit from a class does not make a prim one. */
static bool usdi_is_defined(const usdi_prim *prim) {
    for (size_t i = 0; i < prim->opinion_count; i++) {
        usdi_specifier specifier = prim->opinions[i].spec->specifier;
        if (specifier == USDI_DEF) return true;
        if (specifier == USDI_CLASS && !prim->opinions[i].route->inherited) return false;
    }
    return false;
}

/* A look that is missing costs only a colour. */
static void usdi_report_broken_arc(usdi_stage *stage, const usdi_prim *prim, const fx_error *broken) {
    static const char *const looks[] = {"Material", "Shader", "NodeGraph", NULL};
    if (usdi_among(prim->type, looks) < 0 && !strstr(broken->text, ".mtlx: ")) {
        usdi_fail(&stage->store, broken->status, "%s", broken->text);
    }
    usdi_warn(stage, prim->path, "a material is missing: %s", broken->text);
}

static bool usdi_selection_exists(usdi_indexer *indexer, const usdi_choice *before, const char *set) {
    for (const usdi_choice *choice = indexer->choices; choice != before; choice = choice->earlier) {
        usdi_spend(indexer->stage, 1);
        if (usdi_same(choice->set, set) && (choice->exists || !*choice->variant)) return true;
    }
    return false;
}

static void usdi_warn_of_variants(usdi_indexer *indexer, const usdi_node *root, const usdi_choice *before) {
    for (const usdi_choice *choice = indexer->choices; choice != before; choice = choice->earlier) {
        if (usdi_selection_exists(indexer, before, choice->set)) continue;
        usdi_warn(indexer->stage, indexer->prim,
                  "the variant set \"%s\" has no variant \"%s\", so it adds nothing%s", choice->set,
                  choice->variant,
                  *choice->variant == '`'
                      ? "; expression variables are not evaluated, so use `usdcat --flatten`"
                      : "");
    }
    for (const usdi_node *node = root; node; node = node->weaker) {
        for (const usdi_item *set = node->open_sets; set; set = set->next) {
            usdi_warn(indexer->stage, indexer->prim,
                      "the variant set \"%s\" has no selection, so it adds nothing", set->word.text);
        }
    }
}

static void usdi_warn_of_metadata(usdi_stage *stage, const usdi_prim *prim) {
    if (usdi_prim_field(prim, "clipAssetPaths") || usdi_prim_field(prim, "clipTemplateAssetPath")) {
        usdi_warn(
            stage, prim->path,
            "its value clips are in a form that OpenUSD has dropped, and are not read; put them in `clips`");
    }
    if (usdi_prim_field(prim, "relocates")) {
        usdi_warn(stage, prim->path, "relocates are not applied; use `usdcat --flatten`");
    }
}

/* In OpenUSD, no clips pass through an instance to the prims below it. */
static void usdi_compose_clips(usdi_stage *stage, usdi_prim *prim, const usdi_node *root) {
    prim->clip_sets = usdi_clip_sets_of(stage, prim->path, root, prim->parent->clip_sets);
    prim->taps = usdi_taps_of(stage, root, prim->clip_sets);
    if (!prim->clip_sets || !usdi_is_instance(root)) return;
    if (prim->clip_sets != prim->parent->clip_sets) {
        usdi_warn(
            stage, prim->path,
            "its value clips do not reach the prims below it, as in OpenUSD, until instanceable is false");
    }
    prim->clip_sets = NULL;
}

/* ---- The tree ---- */

static void usdi_count_prim(usdi_stage *stage, const usdi_prim *prim, int depth) {
    const double limit =
        fmin(IO_USD_PRIM_LIMIT, IO_USD_FREE_PRIMS + IO_USD_PRIM_RATIO * stage->store.on_disk);
    if ((double)++stage->prim_count > limit) {
        usdi_fail(&stage->store, FX_TOO_LARGE,
                  "%s: it expands to over %.0f prims, which is the limit for its size; export a part of it",
                  stage->store.file, limit);
    }
    if (depth > IO_USD_DEPTH_LIMIT || strlen(prim->path) >= IO_PATH_SIZE) {
        usdi_prim_fail(stage, prim, FX_TOO_LARGE,
                       "its path has over %d names or %d bytes, which is the limit", IO_USD_DEPTH_LIMIT,
                       IO_PATH_SIZE - 1);
    }
}

/* The names of a prim's children, from the weakest opinion's first to the strongest's last. Some repeat. */
static usdi_item *usdi_child_names(usdi_stage *stage, const usdi_node *root) {
    usdi_item *names = NULL;
    for (const usdi_node *node = root; node; node = node->weaker) {
        for (size_t i = 0; i < node->opinion_count; i++) {
            for (const usdi_spec *child = node->opinions[i].spec->children; child; child = child->next) {
                usdi_spend(stage, 4);
                usdi_item *name = USDI_NEW(&stage->store.scratch, usdi_item, 1);
                name->word.text = child->name;
                name->next = names;
                names = name;
            }
        }
    }
    return names;
}

/* Fills in a prim from its parent's tree. Returns its own tree, or NULL if the prim is not to be kept. */
static usdi_node *usdi_compose_prim(usdi_indexer *indexer, usdi_prim *prim, const usdi_node *above,
                                    const char *name) {
    usdi_stage *stage = indexer->stage;
    const usdi_choice *before = indexer->choices;
    usdi_node *root = usdi_descend(stage, above, name, false);
    stage->composing = prim->path;
    usdi_complete(indexer, root);
    usdi_gather_opinions(stage, prim, root);
    if (usdi_number_or(usdi_prim_field(prim, "active"), 1) == 0) return NULL;
    /* An over with a broken arc might have been defined by it; a class would not be drawn either way. */
    bool is_class = prim->opinion_count && prim->opinions[0].spec->specifier == USDI_CLASS;
    if (indexer->broken && !is_class) usdi_report_broken_arc(stage, prim, indexer->broken);
    prim->is_undefined = !usdi_is_defined(prim);
    if (prim->is_undefined && !prim->is_stowed) return NULL;
    usdi_warn_of_variants(indexer, root, before);
    usdi_warn_of_metadata(stage, prim);
    usdi_compose_clips(stage, prim, root);
    usdi_drop_overrides(root);
    return root;
}

static usdi_prim *usdi_new_prim(usdi_stage *stage, usdi_prim *parent, const char *name, int depth) {
    usdi_prim *prim = USDI_NEW(&stage->store.composed, usdi_prim, 1);
    prim->path = usdi_join(&stage->store.composed, parent->path, "/", name);
    prim->parent = parent;
    prim->is_stowed = parent->is_stowed;
    usdi_count_prim(stage, prim, depth);
    return prim;
}

/* NOLINTNEXTLINE(misc-no-recursion): usdi_count_prim limits the depth */
static void usdi_compose_children(usdi_stage *stage, usdi_prim *parent, const usdi_node *tree,
                                  usdi_choice *choices, int depth) {
    usdi_store *store = &stage->store;
    usdi_prim **link = &parent->children;
    for (const usdi_item *name = usdi_child_names(stage, tree); name; name = name->next) {
        if (!usdi_first_time(store, parent, name->word.text)) continue;
        usdi_arena mark = store->scratch;
        usdi_prim *prim = usdi_new_prim(stage, parent, name->word.text, depth);
        usdi_indexer indexer = {stage, prim->path, choices, 0, 0, false, NULL};
        const usdi_node *own_tree = usdi_compose_prim(&indexer, prim, tree, name->word.text);
        if (own_tree) {
            *link = prim;
            link = &prim->sibling;
            usdi_put(store, &stage->root, prim->path, prim);
            usdi_compose_children(stage, prim, own_tree, indexer.choices, depth + 1);
        }
        usdi_rewind(&store->scratch, mark);
    }
}

static usdi_node *usdi_stage_tree(usdi_stage *stage) {
    static const usdi_route direct = {NULL, {0, 1}, false};
    const usdi_stack *stack = usdi_open_stack(stage, stage->store.file);
    if (!stack) usdi_fail(&stage->store, stage->unreadable.status, "%s", stage->unreadable.text);
    return usdi_root_node(stage, stack, &direct);
}

/* Prototypes are often put under an over or a class, so that nothing draws them where they stand. This composes
   such a branch, which is then found by its paths but is no child of its parent. NULL if there is no such prim. */
static usdi_prim *usdi_prototype_at(usdi_stage *stage, const char *path) {
    usdi_prim *parent = stage->root, *found = usdi_prim_at(stage, path);
    usdi_node *tree = usdi_stage_tree(stage);
    usdi_choice *choices = NULL;
    int depth = 1;
    for (const char *rest = path; !found && *rest == '/'; depth++) {
        size_t length = strcspn(++rest, "/");
        const char *name = usdi_text(&stage->store.scratch, rest, length);
        rest += length;
        const char *own_path = usdi_text(&stage->store.scratch, path, (size_t)(rest - path));
        usdi_prim *prim = usdi_prim_at(stage, own_path);
        usdi_indexer indexer = {stage, own_path, choices, 0, 0, false, NULL};
        if (!prim) {
            prim = usdi_new_prim(stage, parent, name, depth);
            prim->is_stowed = true;
            indexer.prim = prim->path;
            tree = usdi_compose_prim(&indexer, prim, tree, name);
            if (!tree || !prim->opinion_count) return NULL;
            usdi_put(&stage->store, &stage->root, prim->path, prim);
            usdi_compose_children(stage, prim, tree, indexer.choices, depth + 1);
            return usdi_prim_at(stage, path);
        }
        tree = usdi_descend(stage, tree, name, false);
        usdi_complete(&indexer, tree);
        usdi_drop_overrides(tree);
        choices = indexer.choices;
        parent = prim;
    }
    return found;
}

/* Fills stage->root, and returns the main file's layer. */
static const usdi_layer *usdi_compose(usdi_stage *stage) {
    const usdi_node *tree = usdi_stage_tree(stage);
    stage->root = USDI_NEW(&stage->store.composed, usdi_prim, 1);
    stage->root->path = stage->root->type = "";
    usdi_compose_children(stage, stage->root, tree, NULL, 1);
    return tree->stack->layer;
}

#endif /* IO_USD_COMPOSE_H_INCLUDED */
