// What the test and the programs in its guests agree on.
export const DRIVER = 'compute-domain.nvidia.com';
export const DRA_API = '/apis/resource.k8s.io/v1';
export const CLIQUE = '0c1b7a52-6f4e-4d1a-9c55-3b8e2f7d9a10.0';
export const POD_NETWORK = '10.244.0.0/16';
/** The simulated IMEX's steering and journal, at the same path on a node and in its daemon's container. */
export const IMEX_FOLDER = '/var/lib/simulated-imex';
export const RELAY_PORT = 3128;
