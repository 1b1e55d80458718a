.PHONY: demo

DEMO_DUMPS := $(BUILD)/demo-dumps

# The example is meant to fail. If it leaves no dump, the report fails too.
demo: all sim ## a small program runs out of memory on the simulated GPU, and is explained
	@rm -rf $(DEMO_DUMPS)
	@printf '\n== examples/demo.py on a SIMULATED GPU: no hardware is used ==\n\n'
	@! $(SIM)/run -- $(BUILD)/cumemtrace run --dir $(DEMO_DUMPS) -- $(PYTHON) examples/demo.py
	@printf '\n== cumemtrace report $(DEMO_DUMPS) ==\n\n'
	@$(BUILD)/cumemtrace report $(DEMO_DUMPS)
