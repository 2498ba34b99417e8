export const CONFIG_FILE = 'countersign.yaml';
export const STATE_FOLDER = '.countersign';
