import js from '@eslint/js';
import globals from 'globals';

export default [
  {ignores: ['build*/']},
  js.configs.recommended,
  {languageOptions: {globals: globals.node}, rules: {eqeqeq: 'error', 'prefer-const': 'error'}},
  {files: ['node/**/*.js'], languageOptions: {sourceType: 'commonjs'}},
  {
    files: ['encoders/**/*.js', 'tests/encoders/html.test.js', 'bench/encoders/*.js'],
    languageOptions: {globals: globals.browser},
  },
];
