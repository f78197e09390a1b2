// A TCP proxy on loopback, whose connections can be cut.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Enough to hold the first message of a link, which names the node that calls. */
const OPENING_BYTES = 300;

interface Connection {
  readonly ends: readonly [client: Socket, server: Socket];
  opening: string;
  hasLostBytes: boolean;
}

export class CuttableProxy {
  /** Given a connection's first bytes. One that is cut carries nothing either way, not even its closing. */
  isCut: (opening: string) => boolean = () => false;
  private readonly connections = new Set<Connection>();
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));

  private constructor(private readonly targetPort: number) {}

  static async start(targetPort: number): Promise<CuttableProxy> {
    const proxy = new CuttableProxy(targetPort);
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  /** Closes the connections that lost something while they were cut. */
  mend(): void {
    for (const connection of this.connections) {
      if (connection.hasLostBytes && !this.isCut(connection.opening)) this.drop(connection);
    }
  }

  stop(): void {
    this.server.close();
    for (const connection of this.connections) this.drop(connection);
  }

  private drop(connection: Connection): void {
    this.connections.delete(connection);
    for (const end of connection.ends) end.destroy();
  }

  private accept(client: Socket): void {
    const server = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true });
    const connection: Connection = { ends: [client, server], opening: '', hasLostBytes: false };
    this.connections.add(connection);
    client.on('data', (bytes) => {
      if (connection.opening.length < OPENING_BYTES) connection.opening += bytes.toString('latin1', 0, OPENING_BYTES);
    });
    this.carry(connection, client, server);
    this.carry(connection, server, client);
  }

  private carry(connection: Connection, from: Socket, to: Socket): void {
    const passes = (): boolean => {
      connection.hasLostBytes ||= this.isCut(connection.opening);
      return !connection.hasLostBytes;
    };
    from.on('data', (bytes) => passes() && !to.write(bytes) && from.pause());
    to.on('drain', () => from.resume());
    from.on('error', () => {});
    from.on('close', () => {
      if (!passes()) return;
      to.end(() => this.drop(connection));
    });
  }
}
