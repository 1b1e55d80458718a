# The exports. pprof's messages are compiled from pprof.proto.

PROTOC_C ?= protoc-c

TOOL_PACKAGES += libprotobuf-c
TOOL_GENERATED += $(BUILD)/generated/pprof.pb-c.h
TOOL_OBJECTS += $(BUILD)/obj/generated/pprof.pb-c.o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: tools/export/%.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/generated/pprof.pb-c.o: $(BUILD)/generated/pprof.pb-c.c
	@mkdir -p $(@D)
	$(CC) $(CMT_CPPFLAGS) $(CMT_CFLAGS) -c $< -o $@
