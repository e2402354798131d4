import { storeContract } from '../../test/contracts/store.ts';

storeContract('SQLite', async () => undefined);
