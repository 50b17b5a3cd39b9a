/* io_usd_index.h - finds every opinion on one prim, in order of strength. A private part of io_usd.h.

A prim's index is a tree. Its root is the prim's path in the stage's own layers, and each arc (an inherit, a
variant, a reference, a payload or a specialize) adds a node: another path, perhaps in other layers. A child
prim starts from a copy of its parent's tree, one name further down, and adds its own arcs. Strength is the
tree's depth-first order, except that what is specialized comes after all else. */

#ifndef IO_USD_INDEX_H_INCLUDED
#define IO_USD_INDEX_H_INCLUDED

#include "io_usd_stage.h"

/* Strongest first. */
typedef enum usdi_arc {
    USDI_LOCAL,
    USDI_INHERIT,
    USDI_VARIANT,
    USDI_REFERENCE,
    USDI_PAYLOAD,
    USDI_SPECIALIZE
} usdi_arc;

#define USDI_LAST_RANK SIZE_MAX

/* Nodes live in scratch memory, until their prim and all below it are composed. */
typedef struct usdi_node {
    const usdi_stack *stack;
    const char *path;
    const usdi_route *route;
    usdi_opinion *opinions; /* strongest first */
    size_t opinion_count;

    usdi_arc arc;
    size_t level; /* the length of the path that the arc was authored on: the deeper is the stronger */
    size_t rank;  /* its place in the authored list */
    const usdi_route *origin; /* shared by a class arc and those that it implies */
    bool ancestral;           /* the arc was authored on an ancestor of the prim */
    bool expanded;            /* its own arcs have been added */
    const usdi_spec *variant; /* of a variant's node, and of its copies for the prims below */
    usdi_item *open_sets;     /* variant sets that await a selection; an item's offset is its rank */

    struct usdi_node *parent, *children, *sibling;
    struct usdi_node *weaker, *postponed; /* see usdi_order_nodes */
} usdi_node;

/* A variant that was selected, on this prim or on an ancestor. */
typedef struct usdi_choice {
    const usdi_stack *stack;
    const char *path, *set, *variant;
    bool exists;
    struct usdi_choice *earlier;
} usdi_choice;

typedef struct usdi_indexer {
    usdi_stage *stage;
    const char *prim; /* its path on the stage */
    usdi_choice *choices;
    int depth; /* of arcs within arcs */
    int arc_count;
    bool revisiting;  /* it is composing the ancestors of an internal arc's target */
    fx_error *broken; /* the first arc that leads nowhere; whether that matters depends on the prim */
} usdi_indexer;

/* NOLINTBEGIN(misc-no-recursion): usdi_enter limits the depth of a tree */

static void usdi_expand(usdi_indexer *indexer, usdi_node *node);
static void usdi_complete(usdi_indexer *indexer, usdi_node *root);

static void usdi_enter(usdi_indexer *indexer) {
    if (++indexer->depth <= IO_USD_DEPTH_LIMIT) return;
    usdi_fail(&indexer->stage->store, FX_INVALID,
              "%s: %s: its references form a cycle, or are nested over %d deep", indexer->stage->store.file,
              indexer->prim, IO_USD_DEPTH_LIMIT);
}

IO_PRINTF(3, 4)
static void usdi_broken_arc(usdi_indexer *indexer, fx_status status, const char *format, ...) {
    if (indexer->broken) return;
    indexer->broken = USDI_NEW(&indexer->stage->store.scratch, fx_error, 1);
    indexer->broken->status = status;
    va_list values;
    va_start(values, format);
    vsnprintf(indexer->broken->text, sizeof indexer->broken->text, format, values);
    va_end(values);
}

/* ---- Trees ---- */

static usdi_node *usdi_new_node(usdi_stage *stage, const usdi_stack *stack, const usdi_route *route,
                                size_t room) {
    usdi_spend(stage, 12 + room);
    usdi_node *node = USDI_NEW(&stage->store.scratch, usdi_node, 1);
    node->stack = stack;
    node->path = "";
    node->route = route;
    node->opinions = USDI_NEW(&stage->store.scratch, usdi_opinion, room);
    return node;
}

/* Adds `spec`, unless it is NULL, as lying in the same layer as `like`. */
static void usdi_add_opinion(usdi_node *node, const usdi_opinion *like, const usdi_spec *spec) {
    if (!spec) return;
    node->opinions[node->opinion_count] = *like;
    node->opinions[node->opinion_count++].spec = spec;
}

static usdi_node *usdi_root_node(usdi_stage *stage, const usdi_stack *stack, const usdi_route *route) {
    size_t count = 0;
    for (const usdi_stack *entry = stack; entry; entry = entry->weaker) count++;
    usdi_node *node = usdi_new_node(stage, stack, route, count);
    for (const usdi_stack *entry = stack; entry; entry = entry->weaker) {
        usdi_opinion opinion = {NULL, entry->layer, &entry->timing, route};
        usdi_add_opinion(node, &opinion, &entry->layer->root);
    }
    return node;
}

static bool usdi_is_class_arc(usdi_arc arc) {
    return arc == USDI_INHERIT || arc == USDI_SPECIALIZE;
}

/* A copy of a tree for the child prim `name`, without the branches that say nothing about it. A tree that is
   yet to be attached keeps its classes: they may have opinions on the other side of the arc. */
static usdi_node *usdi_descend(usdi_stage *stage, const usdi_node *from, const char *name,
                               bool keep_classes) {
    usdi_node *node = usdi_new_node(stage, from->stack, from->route, from->opinion_count);
    node->path = usdi_join(&stage->store.scratch, from->path, "/", name);
    node->arc = from->arc;
    node->level = from->level;
    node->rank = from->rank;
    node->origin = from->origin;
    node->variant = from->variant;
    node->ancestral = true;
    for (size_t i = 0; i < from->opinion_count; i++) {
        const usdi_opinion *opinion = &from->opinions[i];
        usdi_add_opinion(node, opinion, usdi_find_spec(&stage->store, &opinion->spec->children, name));
    }
    usdi_node **link = &node->children;
    for (const usdi_node *child = from->children; child; child = child->sibling) {
        usdi_node *copy = usdi_descend(stage, child, name, keep_classes);
        if (!copy->opinion_count && !copy->children && !(keep_classes && usdi_is_class_arc(copy->arc)))
            continue;
        copy->parent = node;
        *link = copy;
        link = &copy->sibling;
    }
    return node;
}

static bool usdi_is_stronger(const usdi_node *a, const usdi_node *b) {
    if (a->arc != b->arc) return a->arc < b->arc;
    return a->level != b->level ? a->level > b->level : a->rank < b->rank;
}

static void usdi_attach(usdi_stage *stage, usdi_node *parent, usdi_node *node, usdi_arc arc, size_t rank) {
    node->arc = arc;
    node->level = strlen(parent->path);
    node->rank = rank;
    node->ancestral = false;
    node->parent = parent;
    usdi_node **link = &parent->children;
    for (; *link && !usdi_is_stronger(node, *link); link = &(*link)->sibling) usdi_spend(stage, 1);
    node->sibling = *link;
    *link = node;
}

static bool usdi_has_opinions(const usdi_node *node) {
    for (const usdi_node *child = node->children; child && !node->opinion_count; child = child->sibling) {
        if (usdi_has_opinions(child)) return true;
    }
    return node->opinion_count > 0;
}

typedef struct usdi_ordering {
    usdi_node **last, **last_postponed;
} usdi_ordering;

static void usdi_order_branch(usdi_stage *stage, usdi_node *node, usdi_ordering *ordering) {
    usdi_spend(stage, 1 + node->opinion_count);
    node->weaker = NULL;
    *ordering->last = node;
    ordering->last = &node->weaker;
    for (usdi_node *child = node->children; child; child = child->sibling) {
        if (child->arc != USDI_SPECIALIZE) {
            usdi_order_branch(stage, child, ordering);
            continue;
        }
        child->postponed = NULL;
        *ordering->last_postponed = child;
        ordering->last_postponed = &child->postponed;
    }
}

/* Takes the strongest specialize from the queue: the first, or else the outermost one that it implied. */
static usdi_node *usdi_take_postponed(usdi_stage *stage, usdi_node **queue, usdi_ordering *ordering) {
    usdi_node **strongest = queue;
    for (usdi_node **link = queue; *link; link = &(*link)->postponed) {
        usdi_spend(stage, 1);
        if ((*link)->origin == (*queue)->origin) strongest = link;
    }
    usdi_node *node = *strongest;
    *strongest = node->postponed;
    if (!node->postponed) ordering->last_postponed = strongest;
    return node;
}

/* Chains all nodes from the root through `weaker`. */
static void usdi_order_nodes(usdi_stage *stage, usdi_node *root) {
    usdi_node *first = NULL, *queue = NULL;
    usdi_ordering ordering = {&first, &queue};
    usdi_order_branch(stage, root, &ordering);
    while (queue) usdi_order_branch(stage, usdi_take_postponed(stage, &queue, &ordering), &ordering);
}

/* ---- Instances ---- */

static bool usdi_is_under_own_arc(const usdi_node *node) {
    while (node && node->ancestral) node = node->parent;
    return node != NULL;
}

static bool usdi_is_instance(const usdi_node *root) {
    const usdi_value *instanceable = NULL;
    for (const usdi_node *node = root; node; node = node->weaker) {
        for (size_t i = 0; i < node->opinion_count && !instanceable; i++) {
            instanceable = usdi_field_value(node->opinions[i].spec->fields, "instanceable");
        }
    }
    if (usdi_number_or(instanceable, 0) == 0) return false;
    for (const usdi_node *node = root; node; node = node->weaker) {
        if (node->opinion_count && usdi_is_under_own_arc(node)) return true;
    }
    return false;
}

/* Readies a complete tree for the prim's children. Below an instance, only what its own arcs bring counts. */
static void usdi_drop_overrides(usdi_node *root) {
    if (!usdi_is_instance(root)) return;
    for (usdi_node *node = root; node; node = node->weaker) {
        if (!usdi_is_under_own_arc(node)) node->opinion_count = 0;
    }
}

/* ---- Arcs ---- */

/* Where an arc leads. */
typedef struct usdi_target {
    usdi_arc arc;
    size_t rank;
    const usdi_stack *stack;
    const char *path;
    usdi_timing timing;       /* to the stack that the arc starts from */
    bool internal;            /* it names no file */
    const usdi_route *origin; /* NULL unless it is implied */
} usdi_target;

static bool usdi_makes_cycle(const usdi_node *node, const usdi_target *target) {
    for (; node; node = node->parent) {
        if (node->stack != target->stack) continue;
        if (usdi_is_within(node->path, target->path) || usdi_is_within(target->path, node->path)) return true;
    }
    return false;
}

static const usdi_route *usdi_new_route(usdi_stage *stage, const usdi_node *parent,
                                        const usdi_target *target) {
    usdi_arena *arena = &stage->store.composed;
    usdi_mapping *mapping = USDI_NEW(arena, usdi_mapping, 1);
    mapping->source = usdi_join(arena, target->path, "", "");
    mapping->target = usdi_join(arena, parent->path, "", "");
    mapping->keeps_others = target->internal;
    mapping->outer = parent->route->mapping;
    usdi_route *route = USDI_NEW(arena, usdi_route, 1);
    route->mapping = mapping;
    route->timing = usdi_timing_then(target->timing, parent->route->timing);
    route->inherited = target->arc == USDI_INHERIT;
    return route;
}

/* The target's tree, with what its ancestors bring to it but without its own arcs. */
static usdi_node *usdi_target_tree(usdi_indexer *indexer, const usdi_target *target,
                                   const usdi_route *route) {
    usdi_stage *stage = indexer->stage;
    usdi_node *node = usdi_root_node(stage, target->stack, route);
    usdi_choice *choices = indexer->choices;
    bool was_revisiting = indexer->revisiting;
    indexer->revisiting = was_revisiting || target->internal;
    for (const char *rest = target->path; *rest == '/';) {
        size_t length = strcspn(++rest, "/");
        node = usdi_descend(stage, node, usdi_text(&stage->store.scratch, rest, length), true);
        rest += length;
        if (!*rest) break;
        usdi_complete(indexer, node);
        usdi_drop_overrides(node);
    }
    indexer->choices = choices;
    indexer->revisiting = was_revisiting;
    return node;
}

static usdi_node *usdi_add_arc(usdi_indexer *indexer, usdi_node *parent, const usdi_target *target);

static bool usdi_has_arc(usdi_stage *stage, const usdi_node *node, const usdi_target *target) {
    for (const usdi_node *child = node->children; child; child = child->sibling) {
        usdi_spend(stage, 1);
        if (child->arc == target->arc && usdi_same(child->path, target->path)) return true;
    }
    return false;
}

/* A class stays live across a reference: the referencing layers' class of the same name applies too. This adds
   that implied arc at the first node above `from` that sees the class under another name or in other layers. */
static void usdi_imply_class(usdi_indexer *indexer, const usdi_node *class_node, const usdi_node *from) {
    usdi_target target = {class_node->arc,   USDI_LAST_RANK, NULL, class_node->path, {0, 1}, true,
                          class_node->origin};
    for (; from->parent; from = from->parent) {
        if (from->arc == USDI_VARIANT) continue;
        target.stack = from->parent->stack;
        target.path = usdi_map_once(indexer->stage, from->route->mapping, target.path);
        if (target.stack == class_node->stack && usdi_same(target.path, class_node->path)) continue;
        if (usdi_makes_cycle(from->parent, &target) || usdi_has_arc(indexer->stage, from->parent, &target))
            return;
        usdi_add_arc(indexer, from->parent, &target);
        return;
    }
}

/* The classes that the ancestors of an arc's target inherit are implied beyond that arc as well. */
static void usdi_imply_ancestral_classes(usdi_indexer *indexer, const usdi_node *node, const usdi_node *top) {
    for (const usdi_node *child = node->children; child; child = child->sibling) {
        if (child->arc == USDI_REFERENCE || child->arc == USDI_PAYLOAD) continue;
        if (child->arc != USDI_VARIANT) usdi_imply_class(indexer, child, top);
        usdi_imply_ancestral_classes(indexer, child, top);
    }
}

static usdi_node *usdi_add_arc(usdi_indexer *indexer, usdi_node *parent, const usdi_target *target) {
    if (++indexer->arc_count > IO_USD_ARC_LIMIT) {
        usdi_fail(&indexer->stage->store, FX_TOO_LARGE,
                  "%s: %s: its references multiply to over %d, which is the limit",
                  indexer->stage->store.file, indexer->prim, IO_USD_ARC_LIMIT);
    }
    usdi_enter(indexer);
    const usdi_route *route = usdi_new_route(indexer->stage, parent, target);
    usdi_node *node = usdi_target_tree(indexer, target, route);
    node->origin = target->origin ? target->origin : route;
    usdi_attach(indexer->stage, parent, node, target->arc, target->rank);
    if (usdi_is_class_arc(target->arc)) usdi_imply_class(indexer, node, parent);
    usdi_imply_ancestral_classes(indexer, node, node);
    indexer->depth--;
    usdi_expand(indexer, node);
    return node;
}

/* Finds the stack and the prim that a link names. False, with the arc marked as broken, if it cannot. */
static bool usdi_locate(usdi_indexer *indexer, const usdi_item *link, usdi_target *target) {
    usdi_stage *stage = indexer->stage;
    const char *author = link->author->layer->file;
    if (!target->internal) target->stack = usdi_open_stack(stage, link->word.text);
    if (!target->stack) {
        const fx_error *cause = usdi_why_unreadable(stage, link->word.text);
        usdi_broken_arc(indexer, cause->status, "%s: %s refers to %s", author, indexer->prim, cause->text);
        return false;
    }
    if (*target->path) return true;
    const char *name = usdi_text_or(usdi_field_value(target->stack->layer->root.fields, "defaultPrim"), "");
    target->path = usdi_join(&stage->store.scratch, *name == '/' ? "" : "/", name, "");
    if (*name) return true;
    usdi_broken_arc(indexer, FX_INVALID,
                    "%s: %s refers to %s, which has no defaultPrim; set one, or name a prim", author,
                    indexer->prim, target->stack->layer->file);
    return false;
}

static void usdi_follow_link(usdi_indexer *indexer, usdi_node *node, const usdi_item *link, usdi_arc arc,
                             size_t rank) {
    usdi_target target = {arc, rank, node->stack, link->word.path, {0, 1}, !*link->word.text, NULL};
    if (!usdi_locate(indexer, link, &target)) return;
    const usdi_layer *author = link->author->layer, *layer = target.stack->layer;
    if (usdi_makes_cycle(node, &target)) {
        usdi_broken_arc(indexer, FX_INVALID, "%s: %s refers to <%s> in %s, which makes a cycle", author->file,
                        indexer->prim, target.path, layer->file);
        return;
    }
    if (!usdi_is_class_arc(arc)) {
        target.timing =
            usdi_link_timing(indexer->stage, &link->word, author, target.internal ? author : layer);
        target.timing = usdi_timing_then(target.timing, *link->author->timing);
    }
    /* A class need not exist: it is a place where opinions may be put. */
    if (!usdi_has_opinions(usdi_add_arc(indexer, node, &target)) && !usdi_is_class_arc(arc)) {
        usdi_broken_arc(indexer, FX_INVALID, "%s: %s refers to <%s>, but %s has no such prim", author->file,
                        indexer->prim, target.path, layer->file);
    }
}

static void usdi_resolve_asset(usdi_stage *stage, usdi_item *item) {
    if (*item->word.text) item->word.text = usdi_asset_file(stage, item->author->layer, item->word.text);
}

static usdi_item *usdi_node_list(usdi_stage *stage, const usdi_node *node, const char *name,
                                 usdi_resolver *resolve) {
    usdi_item *list = NULL;
    for (size_t i = node->opinion_count; i-- > 0;) {
        const usdi_opinion *opinion = &node->opinions[i];
        usdi_edit_list(stage, &list, opinion->spec->fields, name, opinion, resolve);
    }
    return list;
}

static void usdi_follow_links(usdi_indexer *indexer, usdi_node *node, const char *name, usdi_arc arc) {
    size_t rank = 0;
    for (usdi_item *link = usdi_node_list(indexer->stage, node, name, usdi_resolve_asset); link;
         link = link->next) {
        usdi_follow_link(indexer, node, link, arc, rank++);
    }
}

/* Adds the arcs of a node and of all below it, except variants: a selection can come from any of the others. */
static void usdi_expand(usdi_indexer *indexer, usdi_node *node) {
    if (node->expanded) return;
    node->expanded = true;
    usdi_enter(indexer);
    usdi_follow_links(indexer, node, "inherits", USDI_INHERIT);
    usdi_follow_links(indexer, node, "references", USDI_REFERENCE);
    usdi_follow_links(indexer, node, "payload", USDI_PAYLOAD);
    usdi_follow_links(indexer, node, "specializes", USDI_SPECIALIZE);
    node->open_sets = usdi_node_list(indexer->stage, node, "variantSets", NULL);
    double rank = 0;
    for (usdi_item *set = node->open_sets; set; set = set->next) set->word.offset = rank++;
    for (usdi_node *child = node->children; child; child = child->sibling) usdi_expand(indexer, child);
    indexer->depth--;
}

/* ---- Variants ---- */

static const char *usdi_authored_selection(usdi_stage *stage, const usdi_node *root, const char *set) {
    for (const usdi_node *node = root; node; node = node->weaker) {
        for (size_t i = 0; i < node->opinion_count; i++) {
            const usdi_value *selections = usdi_field_value(node->opinions[i].spec->fields, "variants");
            usdi_spend(stage, 1 + (selections ? selections->count : 0));
            const char *variant = usdi_text_or(usdi_entry(selections, set), NULL);
            if (variant) return variant;
        }
    }
    return NULL;
}

/* A prim selects once for all its sets of one name: those are the choices made since `before`. And when an
   internal arc passes through an ancestor again, it must see the variant that the stage has selected there. */
static const char *usdi_earlier_selection(usdi_indexer *indexer, const usdi_choice *before,
                                          const usdi_node *node, const char *set) {
    bool same_prim = true;
    for (const usdi_choice *choice = indexer->choices; choice; choice = choice->earlier) {
        usdi_spend(indexer->stage, 1);
        same_prim = same_prim && choice != before;
        bool revisited =
            indexer->revisiting && choice->stack == node->stack && usdi_same(choice->path, node->path);
        if ((same_prim || revisited) && usdi_same(choice->set, set)) return choice->variant;
    }
    return NULL;
}

static void usdi_add_variant(usdi_indexer *indexer, usdi_node *parent, const usdi_word *set,
                             const char *variant) {
    usdi_stage *stage = indexer->stage;
    usdi_node *node = usdi_new_node(stage, parent->stack, parent->route, parent->opinion_count);
    node->path = parent->path;
    for (size_t i = 0; i < parent->opinion_count; i++) {
        const usdi_opinion *opinion = &parent->opinions[i];
        const usdi_spec *variants = usdi_find_spec(&stage->store, &opinion->spec->variant_sets, set->text);
        if (variants)
            usdi_add_opinion(node, opinion, usdi_find_spec(&stage->store, &variants->children, variant));
    }
    if (node->opinion_count) node->variant = node->opinions->spec;
    usdi_choice made = {parent->stack,           parent->path,    set->text, variant,
                        node->opinion_count > 0, indexer->choices};
    indexer->choices = USDI_NEW(&stage->store.scratch, usdi_choice, 1);
    *indexer->choices = made;
    usdi_attach(stage, parent, node, USDI_VARIANT, (size_t)set->offset);

    int depth = indexer->depth;
    for (const usdi_node *above = parent; above; above = above->parent) usdi_enter(indexer);
    usdi_expand(indexer, node);
    indexer->depth = depth;
}

/* Adds the strongest variant that has a selection. One at a time, because each may select others. */
static bool usdi_add_next_variant(usdi_indexer *indexer, usdi_node *root, const usdi_choice *before) {
    usdi_order_nodes(indexer->stage, root);
    for (usdi_node *node = root; node; node = node->weaker) {
        for (usdi_item **link = &node->open_sets; *link; link = &(*link)->next) {
            const usdi_word *set = &(*link)->word;
            const char *variant = usdi_earlier_selection(indexer, before, node, set->text);
            if (!variant) variant = usdi_authored_selection(indexer->stage, root, set->text);
            if (!variant) continue;
            *link = (*link)->next;
            usdi_add_variant(indexer, node, set, variant);
            return true;
        }
    }
    return false;
}

/* Adds all of a prim's own arcs to the tree that it got from its parent, and orders the nodes. */
static void usdi_complete(usdi_indexer *indexer, usdi_node *root) {
    const usdi_choice *before = indexer->choices;
    usdi_expand(indexer, root);
    while (usdi_add_next_variant(indexer, root, before)) continue;
}

/* NOLINTEND(misc-no-recursion) */

#endif /* IO_USD_INDEX_H_INCLUDED */
