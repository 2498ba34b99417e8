import { expect, test } from '@jest/globals';
import { ToolSchema } from '@modelcontextprotocol/sdk/types.js';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import fc from 'fast-check';
import { mendTool } from '../../src/gateway/mcp/mend-tools.js';

const junk = fc.constantFrom(null, true, false, 7, 'object', '(', [], ['a'], [1], {}, { $ref: '#/$defs/S' });
const some = (members) => fc.oneof(junk, fc.record(members, { requiredKeys: [] }));
const schema = some({
  type: fc.oneof(fc.constant('object'), junk),
  properties: some({ a: some({ type: junk, pattern: junk, id: junk }) }),
  required: junk,
});
const tool = fc.record(
  {
    name: fc.constant('tool'),
    ...{ title: junk, description: junk, _meta: junk, inputSchema: schema, outputSchema: schema },
    icons: fc.oneof(junk, fc.array(some({ src: junk, sizes: junk, theme: junk }))),
    annotations: some({ title: junk, readOnlyHint: junk }),
    execution: some({ taskSupport: junk }),
  },
  { requiredKeys: ['name'] },
);

test("whatever a server lists, the SDK's client can load it once it is mended", () => {
  const validator = new AjvJsonSchemaValidator();
  fc.assert(
    fc.property(tool, (given) => {
      const { name, outputSchema } = ToolSchema.parse(JSON.parse(JSON.stringify(mendTool(given))));
      if (outputSchema) validator.getValidator(outputSchema);
      expect(name).toBe('tool');
    }),
    { seed: 1, numRuns: 1000 },
  );
});
