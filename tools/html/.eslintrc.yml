# The files of script/ are joined into one script and share its scope; tsc checks names across them.
root: true
extends: eslint:recommended
env: { browser: true, es6: true }
parserOptions: { ecmaVersion: 2020, ecmaFeatures: { impliedStrict: true } }
rules:
  no-undef: "off"
  no-unused-vars: [error, { vars: local }]
  eqeqeq: error
  no-var: error
  prefer-const: error
  no-eval: error
  no-implied-eval: error
  no-new-func: error
  no-console: error
  max-len: [error, 100]
  max-lines-per-function: [error, 50]
  quotes: [error, double, { avoidEscape: true }]
  semi: error
  # Text from a dump must never be parsed as markup.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
    - { object: document, property: write }
