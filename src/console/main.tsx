import { type JSX, render } from 'preact';
import { useState } from 'preact/hooks';
import type { Api } from './api.ts';
import { Databases } from './views/databases.tsx';
import { Login } from './views/login.tsx';
import { Queries } from './views/queries.tsx';
import { Events, Nodes, Statements } from './views/reports.tsx';
import { SqlBox } from './views/sql-box.tsx';

/** These read the node only while they are open. The SQL box is only hidden, so that it keeps its text. */
const LIVE_TABS: Record<string, (props: { api: Api }) => JSX.Element> = {
  Databases,
  Queries,
  Statements,
  Events,
  Nodes,
};

function Console(): JSX.Element {
  const [api, setApi] = useState<Api>();
  const [tab, setTab] = useState('Databases');
  if (!api) return <Login enter={setApi} />;
  const Live = LIVE_TABS[tab];
  return (
    <>
      <header>
        <h1>Stint</h1>
        <nav>
          {[...Object.keys(LIVE_TABS), 'SQL'].map((name) => (
            <button key={name} type="button" aria-current={name === tab} onClick={() => setTab(name)}>
              {name}
            </button>
          ))}
        </nav>
        <span class="quiet">{api.me.user}</span>
        <button type="button" onClick={() => setApi(undefined)}>
          Log out
        </button>
      </header>
      <main>
        {Live && <Live api={api} />}
        <div hidden={tab !== 'SQL'}>
          <SqlBox api={api} />
        </div>
      </main>
    </>
  );
}

render(<Console />, document.body);
