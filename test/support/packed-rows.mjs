/** Rows of a SQLite ledger with their packed columns as the text that PostgreSQL would hold. */
export async function unpacked(rows) {
  const { unpackReceipt, unpackRecord } = await import('../../dist/src/ledger/database/packing.js');
  for (const row of rows) {
    if (row.record_json) row.record_json = unpackRecord(row.record_json);
    if (row.envelope_json) row.envelope_json = JSON.stringify(unpackReceipt(row.envelope_json));
  }
  return rows;
}
