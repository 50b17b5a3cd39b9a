# Read after the Makefile, by tests/fuzz/run. A target takes from the archive only what it does not define itself.
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/targets/%,$(wildcard tests/fuzz/*.c))

$(BUILD)/program.a: $(call objects,$(filter-out %/main.c,$(wildcard examples/pipeline/*.c))) $(LIBRARY)
	rm -f $@
	$(AR) rcsT $@ $^
$(FUZZERS): $(BUILD)/targets/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/program.a
	@mkdir -p $(@D)
	$(link) -fsanitize=fuzzer
