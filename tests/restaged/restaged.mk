.PHONY: test-restaged
test-restaged: PYTEST_FLAGS = -s
test-restaged: test-build $(TORCH_STAMP) ## score the verdicts on failing jobs whose answers are known
	@$(PYTEST) tests/restaged
