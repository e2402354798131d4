import { deliveryContract } from '../contracts/delivery.ts';

deliveryContract('the embedded broker', () => ({}));
