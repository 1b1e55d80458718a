# The page of `cumemtrace report --html`. Its files become strings in the reader, by assets.S.

# The scripts share one scope and start when main.js, the last, has been read.
PAGE_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard tools/html/script/*.js))) \
	tools/html/script/main.js
PAGE_STYLES := $(addprefix tools/html/style/,theme.css views.css layout.css)

$(BUILD)/generated/page.js: $(PAGE_SCRIPTS)
$(BUILD)/generated/page.css: $(PAGE_STYLES)
$(BUILD)/generated/page.js $(BUILD)/generated/page.css:
	@mkdir -p $(@D)
	@cat $^ > $@

$(BUILD)/obj/tools/html/assets.o: tools/html/page.html $(BUILD)/generated/page.js \
	$(BUILD)/generated/page.css
$(BUILD)/obj/tools/html/assets.o: private CMT_CPPFLAGS += \
	-DPAGE_SCRIPT='"$(BUILD)/generated/page.js"' -DPAGE_STYLE='"$(BUILD)/generated/page.css"'
