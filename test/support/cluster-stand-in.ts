import { startJsonApi } from './json-api.js';

const PODS = {
  name: 'pods',
  singularName: 'pod',
  namespaced: true,
  kind: 'Pod',
  verbs: ['get', 'list', 'delete'],
};
const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'NotFound', code: 404 };

function podOf(key) {
  const [namespace, name] = key.split('/');
  return { kind: 'Pod', apiVersion: 'v1', metadata: { namespace, name }, status: { phase: 'Running' } };
}

/** As much of the Kubernetes API as kubectl needs to list, get and delete pods. `pods` holds `namespace/name`. */
export async function startCluster() {
  const pods = new Set<string>();
  const api = await startJsonApi((route) => {
    if (route === 'GET /api') return [200, { kind: 'APIVersions', versions: ['v1'] }];
    if (route === 'GET /apis') return [200, { kind: 'APIGroupList', apiVersion: 'v1', groups: [] }];
    if (route === 'GET /api/v1')
      return [200, { kind: 'APIResourceList', groupVersion: 'v1', resources: [PODS] }];
    const [, method, namespace, name] =
      /^(\w+) \/api\/v1\/namespaces\/([^/]+)\/pods\/?(.*)/.exec(route) ?? [];
    if (method === 'GET' && !name) {
      const items = [...pods].filter((key) => key.startsWith(`${namespace}/`)).map(podOf);
      return [200, { kind: 'PodList', apiVersion: 'v1', metadata: {}, items }];
    }
    const key = `${namespace}/${name}`;
    if (!pods.has(key)) return [404, { ...NOT_FOUND, message: `pods "${name}" not found` }];
    if (method === 'DELETE') pods.delete(key);
    return [200, podOf(key)];
  });
  return { ...api, pods };
}
