import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target/', 'bench/.cache/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { files: ['crates/drover-web/**'], languageOptions: { globals: globals.browser } },
];
