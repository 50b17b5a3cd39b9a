# Needs only cc and make. OpenMP and the machine's own vector instructions are used where the compiler has
# them; `make OPENMP= NATIVE=` builds without. Use one BUILD folder for each configuration.

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS ?= -Wall -Wextra
PREFIX ?= /usr/local

accepts = $(shell out=$$(mktemp) && echo 'int main(void) { return 0; }' | \
	$(CC) $(1) -x c - -o $$out 2>/dev/null && echo $(1); rm -f $$out)
ifeq ($(origin OPENMP),undefined)
OPENMP := $(call accepts,-fopenmp)
endif
ifeq ($(origin NATIVE),undefined)
NATIVE := $(or $(call accepts,-march=native),$(call accepts,-mcpu=native))
endif
FLAGS = -std=c99 $(WARNINGS) $(OPENMP) $(NATIVE) $(CFLAGS)

HEADERS := $(wildcard fx_*.h)
VERSION := $(shell awk '{ print $$3; exit }' fx_grid.h)
TEST_SOURCES ?= $(wildcard tests/unit/*.c tests/effect/*.c tests/property/*.c tests/vendoring/*.c tests/compat/*.c)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBRARY := $(call objects,examples/fx.c examples/io/io.c $(wildcard examples/preview/*.c))
EXAMPLES := $(patsubst examples/%.c,$(BUILD)/%,$(wildcard examples/[0-9]*.c))
CALLERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/compat/*/callers/*.c))

.PHONY: all programs test test-long demo gallery single shared install bench-peers bench-scaling clean
all: programs $(BUILD)/tests $(BUILD)/bench
programs: $(BUILD)/fx $(EXAMPLES)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(if $(filter $(EXAMPLES),$(BUILD)/$(notdir $*)),-DFX_PREBUILT) -MMD -MP -c $< -o $@

link = $(CC) $(FLAGS) $(LDFLAGS) $^ -lm -o $@
$(BUILD)/fx: $(call objects,$(wildcard examples/pipeline/*.c)) $(LIBRARY)
	$(link)
$(BUILD)/tests: $(call objects,$(wildcard tests/*.c) $(TEST_SOURCES)) $(LIBRARY) | $(CALLERS)
	$(link) -pthread
$(BUILD)/bench: $(call objects,$(wildcard tests/bench/*.c) examples/fx.c examples/io/io.c)
	$(link)
$(CALLERS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(call objects,examples/fx.c)
	@mkdir -p $(@D)
	$(link)
$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/examples/%.o $(LIBRARY)
	$(link)

test: $(BUILD)/tests $(BUILD)/fx single
	CC='$(CC)' $(BUILD)/tests

test-long: $(BUILD)/tests $(BUILD)/fx
	FX_TEST_LONG=1 $(BUILD)/tests effect/

demo: $(BUILD)/fx
	$(BUILD)/fx run examples/shots/derby.ini -o out/demo
	@echo 'Open out/demo/index.html'

# Unlike the rest, this needs Python 3 and oiiotool.
gallery: programs
	python3 docs/gallery.py --build $(BUILD)

# Each header with those it includes written out in place.
single: $(addprefix $(BUILD)/single/,$(HEADERS))
$(BUILD)/single/%.h: %.h $(HEADERS)
	@mkdir -p $(@D)
	awk 'function emit(file, line, words) { while ((getline line < file) > 0) \
		if (line ~ /^#include "fx_/) { split(line, words, "\""); emit(words[2]) } else print line } \
		BEGIN { emit("$<") }' > $@

shared: $(BUILD)/libfx.so
$(BUILD)/libfx.so: examples/fx.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(LDFLAGS) -fPIC -shared $< -lm -o $@

$(BUILD)/packaging/%: packaging/%.in fx_grid.h
	@mkdir -p $(@D)
	sed 's/@FX_VERSION@/$(VERSION)/' $< > $@

# Nothing that is installed holds the prefix, so the tree can be moved.
copy = install -d '$(DESTDIR)$(PREFIX)/$(1)' && install -m $(or $(3),644) $(2) '$(DESTDIR)$(PREFIX)/$(1)'
install: $(BUILD)/fx $(BUILD)/packaging/fx.pc $(BUILD)/packaging/fxConfigVersion.cmake
	$(call copy,bin,$(BUILD)/fx,755)
	$(call copy,include,$(HEADERS))
	$(call copy,lib/pkgconfig,$(BUILD)/packaging/fx.pc)
	$(call copy,lib/cmake/fx,packaging/fxConfig.cmake $(BUILD)/packaging/fxConfigVersion.cmake)
	$(call copy,share/fx/shots,examples/shots/*.ini examples/shots/*.usd?)
	$(call copy,share/fx/blender,examples/blender/*.py)
	$(call copy,share/fx/blender/fx_shot,examples/blender/fx_shot/*.py)

bench-peers: $(BUILD)/bench
	python3 tests/bench/compare.py $(BUILD)/bench $(SCENES)

bench-scaling: $(BUILD)/bench
	python3 tests/bench/scaling.py $(BUILD)/bench $(SCENES)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/tests/compat/*/*/*.d)
