// A program: fastify with one route that reads a JSON body and answers with its first argument.

import Fastify from 'fastify';

const answer: unknown = JSON.parse(process.argv[2]);
const app = Fastify();
app.post('/v1/sql', async () => answer);
process.stdout.write(`listening at ${await app.listen({ host: '127.0.0.1', port: 0 })}\n`);
